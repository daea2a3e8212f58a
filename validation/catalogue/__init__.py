"""Every closed form beside its PyMC model, and the non-conjugate variants of the lectures' own."""

from collections.abc import Iterable
from dataclasses import replace

from bayescheck.inputs.errors import InputError
from bayescheck.validation.catalogue.case import Case
from bayescheck.validation.catalogue.further import FURTHER
from bayescheck.validation.catalogue.lectures import LECTURES

__all__ = ["CASES", "Case", "select"]

CASES = {c.name: replace(c, default=True) for c in LECTURES} | {c.name: c for c in FURTHER}


def select(names: Iterable[str] = (), everything: bool = False) -> list[Case]:
    """The named cases; with no names, the default ones or else `everything`."""
    chosen = list(dict.fromkeys(names))
    for name in chosen:
        if name not in CASES:
            raise InputError(f"no case is named {name!r}; there are {', '.join(CASES)}")
    if chosen and not everything:
        return [CASES[name] for name in chosen]
    return [case for case in CASES.values() if everything or case.default]
