"""The errors that bayescheck raises on purpose."""


class InputError(ValueError):
    """An argument or a file is wrong. The message names the value and its place."""


class BadValue(InputError):
    """One element of an array is wrong. A caller that knows its source can restate the place."""

    def __init__(self, name: str, index: tuple[int, ...], value: object, requirement: str) -> None:
        super().__init__(name, index, value, requirement)
        self.name, self.index, self.value, self.requirement = name, index, value, requirement

    def __str__(self) -> str:
        place = f"{self.name}[{', '.join(map(str, self.index))}]" if self.index else self.name
        return f"{place} is {self.value!r}, but must be {self.requirement}"


class ImproperPosterior(ValueError):
    """Prior times likelihood has infinite mass, so there is no posterior."""


class NoUniqueMode(ValueError):
    """The density is highest at more than one point."""


class NotConjugate(ValueError):
    """The model's posterior lies in no family that bayescheck knows."""


class NotConverged(ArithmeticError):
    """A numerical method did not reach an answer that it can stand behind."""
