"""Compute every statement and erratum."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bayescheck.inputs.arrays import whole_number
from bayescheck.lectures import (
    cs145_bayes,
    cs145_errata,
    cs145_likelihood,
    cs8850_errata,
    cs8850_estimates,
    cs8850_tests,
    naive_bayes,
)
from bayescheck.lectures.formulas import POSTERIORS, with_rule
from bayescheck.lectures.statements import UNCONFIRMED, Evidence, Outcome, Statement, statements_of
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Verdict

LECTURES = {
    "CS 8850, Topic 6": statements_of(cs8850_tests, cs8850_estimates),
    "CS145, Lecture 20": statements_of(cs145_likelihood, cs145_bayes, naive_bayes),
}
ERRATA = statements_of(cs8850_errata, cs145_errata)


@dataclass(frozen=True)
class Entry:
    """A statement and what its evidence showed."""

    statement: Statement
    outcome: Outcome

    @property
    def verdict(self) -> str:
        return self.outcome.verdict(self.statement.kind)

    @property
    def implementations(self) -> list[str]:
        return [_import_path(thing) for thing in self.statement.uses]

    def to_dict(self) -> dict[str, Any]:
        said, found = self.statement, self.outcome
        return {
            "id": said.id,
            "title": said.title,
            "where": said.where,
            "says": said.says,
            "verdict": self.verdict,
            "supporting": [*map(asdict, found.supporting)],
            "against": [*map(asdict, found.against)],
            "tables": [asdict(block) for block in found.blocks if isinstance(block, Table)],
            "errata": [*said.refuted_by, *said.see],
            "implemented_by": self.implementations,
        }


@dataclass(frozen=True, repr=False)
class Review(Result):
    """Both lectures, with a computed verdict on each statement and erratum."""

    lectures: Mapping[str, Sequence[Entry]]
    errata: Sequence[Entry]
    seed: int
    page: Path | None = None

    @property
    def statements(self) -> list[Entry]:
        return [entry for entries in self.lectures.values() for entry in entries]

    @property
    def verdicts(self) -> dict[str, str]:
        return {entry.statement.id: entry.verdict for entry in [*self.statements, *self.errata]}

    @property
    def verdict(self) -> Verdict:
        """Whether all the evidence, counterexamples included, came out as described."""
        return Verdict.INCONCLUSIVE if UNCONFIRMED in self.verdicts.values() else Verdict.AGREES

    @property
    def tallies(self) -> list[str]:
        lines = []
        for name, entries in ("statements", self.statements), ("objections", self.errata):
            counts = Counter(entry.verdict for entry in entries).most_common()
            listed = ", ".join(f"{verdict} ({count})" for verdict, count in counts)
            lines.append(f"The {len(entries)} {name}: {listed}.")
        return lines

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for name, entries in self.lectures.items():
            rows = [
                [s.id, s.where, entry.verdict, ", ".join([*s.refuted_by, *s.see])]
                for entry in entries
                for s in [entry.statement]
            ]
            blocks += [Heading(name), Table(["statement", "where", "verdict", "errata"], rows)]
        rows = [[entry.statement.id, entry.statement.title, entry.verdict] for entry in self.errata]
        blocks += [Heading("Errata"), Table(["", "objection", "verdict"], rows), *self.tallies]
        if self.page is None:
            return [*blocks, "For the evidence and the figures, add --out DIR."]
        return [*blocks, f"The evidence and the figures are in {self.page}"]

    def to_dict(self) -> dict[str, Any]:
        statements = [
            {"lecture": name} | entry.to_dict()
            for name, entries in self.lectures.items()
            for entry in entries
        ]
        errata = [entry.to_dict() for entry in self.errata]
        return plain(
            {"verdict": self.verdict, "seed": self.seed, "statements": statements, "errata": errata}
        )


def review(*, seed: int = 0, advance: Callable[[], object] = lambda: None) -> Review:
    """Compute the evidence on both lectures. `advance` is called after each entry."""
    seed = whole_number(seed, "seed")
    errata: dict[str, Entry] = {}

    def computed(said: Statement) -> Entry:
        outcome = said.compute(seed)
        if said.id in POSTERIORS:
            outcome = with_rule(outcome, *POSTERIORS[said.id], seed)
        cited = [_counterexample(errata[name]) for name in said.refuted_by]
        advance()
        return Entry(said, replace(outcome, against=[*outcome.against, *cited]))

    errata |= {said.id: computed(said) for said in ERRATA}
    lectures = {name: [*map(computed, statements)] for name, statements in LECTURES.items()}
    return Review(lectures, [*errata.values()], seed)


def _counterexample(erratum: Entry) -> Evidence:
    said, first = erratum.statement, erratum.outcome.supporting[0]
    what = f"{said.title} ({said.id}). {first.what}"
    return Evidence(what, erratum.verdict == "confirmed", first.numbers)


def _import_path(thing: Any) -> str:
    """The shortest name under which a user can import `thing`."""
    function: Any = thing.fget if isinstance(thing, property) else thing
    owner = getattr(function, "__self__", None)  # an inherited class method keeps its subclass
    name = f"{owner.__name__}.{function.__name__}" if owner else function.__qualname__
    module = (owner or function).__module__
    package = sys.modules[module.rpartition(".")[0]]
    exported = hasattr(package, name.partition(".")[0])
    return f"{package.__name__ if exported else module}.{name}"
