"""Every closed form beside its PyMC model, and the non-conjugate variants of the lectures' own."""

from collections.abc import Iterable
from dataclasses import replace

from bayescheck.inputs.errors import InputError
from bayescheck.validation.catalogue.case import Case
from bayescheck.validation.catalogue.further import FURTHER
from bayescheck.validation.catalogue.lectures import CONJUGATE, NON_CONJUGATE

__all__ = ["CASES", "Case", "select"]

CASES = {
    case.name: case
    for case in [*(replace(case, default=True) for case in CONJUGATE + NON_CONJUGATE), *FURTHER]
}


def select(names: Iterable[str] = (), everything: bool = False) -> list[Case]:
    """The named cases; with no names, the default ones or else `everything`."""
    chosen = list(dict.fromkeys(names))
    for name in chosen:
        if name not in CASES:
            raise InputError(f"no case is named {name!r}; there are {', '.join(CASES)}")
    if chosen and not everything:
        return [CASES[name] for name in chosen]
    return [case for case in CASES.values() if everything or case.default]
