"""The two lectures' statements, figures and errata, all computed.

`figures` draws them, and `review.review()` computes every verdict.
"""

from bayescheck.lectures import figures

__all__ = ["figures"]
