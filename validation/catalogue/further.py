"""The families beyond the lectures."""

from bayescheck.validation.catalogue.case import Case

FURTHER: list[Case] = []
