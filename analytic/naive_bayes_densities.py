"""Each class's density for a whole row: a product over the features in `used`."""

from typing import Any

import numpy as np

from bayescheck.analytic.distributions import StudentT
from bayescheck.analytic.special import LOG_2PI, log_gamma_ratio
from bayescheck.inputs.arrays import Floats

# Rounding 1 + z²/df costs df × 1e-16 in the log density, so beyond this products are not used.
MOST_DF_FOR_PRODUCTS = 1e7
VALUES_AT_ONCE = 2**18


class Gaussians:
    def __init__(self, mean: Floats, variance: Floats, used: Any) -> None:
        self.centre = np.array(mean, order="C")
        self.inverse_width = used / np.sqrt(variance)
        self.log_constant = -(np.log(variance) + LOG_2PI) @ used / 2

    def logpdf(self, X: Floats) -> Floats:
        """A row for each example and a column for each class."""
        from bayescheck.analytic.naive_bayes_kernels import sum_of_squares

        return self.log_constant - sum_of_squares(X, self.centre, self.inverse_width) / 2


class StudentTs:
    """For laws whose degrees of freedom are the same for all of a class's features."""

    def __init__(self, law: StudentT, used: Any) -> None:
        self.df = law.df[:, 0].copy()
        self.centre = np.array(law.mu, order="C")
        self.inverse_width = used / (law.scale * np.sqrt(self.df[:, None]))
        standard_constant = log_gamma_ratio(self.df / 2, 1 / 2) - np.log(np.pi * self.df) / 2
        self.log_constant = used.sum() * standard_constant - np.log(law.scale) @ used

    @staticmethod
    def suit(law: StudentT) -> bool:
        return bool(np.all(law.df == law.df[:, :1]) and law.df.max() <= MOST_DF_FOR_PRODUCTS)

    def logpdf(self, X: Floats) -> Floats:
        from bayescheck.analytic.naive_bayes_kernels import sum_of_logs

        return self.log_constant - (self.df + 1) / 2 * sum_of_logs(
            X, self.centre, self.inverse_width
        )


class TermByTerm:
    """For any law, a few rows at a time."""

    def __init__(self, law: StudentT, used: Any) -> None:
        self.law, self.used = law, used

    def logpdf(self, X: Floats) -> Floats:
        rows = max(VALUES_AT_ONCE // self.law.mu.size, 1)
        chunks = (X[start : start + rows, None] for start in range(0, len(X), rows))
        return np.concatenate([self.law.logpdf(chunk).sum(-1, where=self.used) for chunk in chunks])
