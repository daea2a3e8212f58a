"""The parts of a claim, each of which must be confirmed on its own."""

from dataclasses import dataclass
from typing import Literal

type Kind = Literal[
    "distribution",
    "normalisation",
    "mode",
    "log_evidence",
    "marginal",
    "dependence",
    "mean",
    "Laplace approximation",
    # What a witness can report on, although nobody claims it
    "implied mode",
    "integral",
    "nothing",
]
_WORDS: dict[Kind, str] = {
    "marginal": "marginal of {}",
    "dependence": "dependence within {}",
    "mean": "mean of {}",
    "implied mode": "mode of the distribution",
}


@dataclass(frozen=True)
class Part:
    """`name` is the variable, for the kinds that are about one."""

    kind: Kind
    name: str = ""

    def __str__(self) -> str:
        return _WORDS.get(self.kind, self.kind).format(self.name)


DISTRIBUTION, NORMALISATION = Part("distribution"), Part("normalisation")
MODE, EVIDENCE = Part("mode"), Part("log_evidence")
LAPLACE = Part("Laplace approximation")
IMPLIED_MODE, INTEGRAL, NOTHING = Part("implied mode"), Part("integral"), Part("nothing")
