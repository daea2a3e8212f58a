"""The errors that bayescheck raises on purpose."""


class InputError(ValueError):
    """An argument or a file is wrong. The message names the value and its place.

    >>> analytic.GammaPoisson(2, 3).update([4, -1])
    Traceback (most recent call last):
    bayescheck.inputs.errors.BadValue: data[1] is -1, but must be ...
    """


class BadValue(InputError):
    """One element of an array is wrong. A caller that knows its source can restate the place."""

    def __init__(self, name: str, index: tuple[int, ...], value: object, requirement: str) -> None:
        super().__init__(name, index, value, requirement)
        self.name, self.index, self.value, self.requirement = name, index, value, requirement

    def __str__(self) -> str:
        place = f"{self.name}[{', '.join(map(str, self.index))}]" if self.index else self.name
        return f"{place} is {self.value!r}, but must be {self.requirement}"


class ImproperPosterior(ValueError):
    """Prior times likelihood has infinite mass, so there is no posterior.

    >>> analytic.BetaBernoulli.haldane().update([1, 1]).mean()
    Traceback (most recent call last):
    bayescheck.inputs.errors.ImproperPosterior: BetaBernoulli(alpha=2, beta=0) has infinite mass...
    """


class NoUniqueMode(ValueError):
    """The density is highest at more than one point.

    >>> analytic.BetaBernoulli(1, 1).mode()
    Traceback (most recent call last):
    bayescheck.inputs.errors.NoUniqueMode: ...
    """


class NotConjugate(ValueError):
    """The model's posterior lies in no family that bayescheck knows.

    >>> bc.derive(models.bernoulli([1, 0, 1], prior=pm.LogitNormal.dist(0.5, 2)))
    Traceback (most recent call last):
    bayescheck.inputs.errors.NotConjugate: ...
    """


class NotConverged(ArithmeticError):
    """A numerical method did not reach an answer that it can stand behind.

    >>> analytic.fisher_information(stats.bernoulli, 0)
    Traceback (most recent call last):
    bayescheck.inputs.errors.NotConverged: the log density has no derivative at 0...
    """
