"""Several results under one verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bayescheck.validation.results.display import Block, Heading, Result, plain
from bayescheck.validation.results.verdict import Verdict, worst


@dataclass(frozen=True, repr=False, eq=False)
class Combined(Result):
    """It agrees only if all of its `results` do. `combined[title]` is one of them."""

    results: Mapping[str, Result]

    def __getitem__(self, title: str) -> Any:
        return self.results[title]

    @property
    def verdict(self) -> Verdict:
        return worst(result.verdict or Verdict.INCONCLUSIVE for result in self.results.values())

    @property
    def reason(self) -> str:
        titles = (title for title, r in self.results.items() if r.verdict is self.verdict)
        return ", ".join(titles)

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.reason, self.verdict)
        for title, result in self.results.items():
            yield from ("", Heading(title.capitalize()))
            yield from result.blocks()

    def to_dict(self) -> dict[str, Any]:
        results = {title: result.to_dict() for title, result in self.results.items()}
        return plain({"verdict": self.verdict, "reason": self.reason, "results": results})
