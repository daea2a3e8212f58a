"""The one way to call a user's function: by the names of its arguments, and on batches."""

import inspect
import logging
import threading
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import aloud

type Values = Mapping[str, Any]
type Batch = dict[str, Floats]  # arrays with a row for each point
type OnBatch = Callable[[Batch], Floats]

# What arithmetic raises at an absurd point. LinAlgError and SciPy's refusals are ValueErrors.
OUT_OF_RANGE = (ValueError, ArithmeticError, IndexError)
_SPOT_CHECKS = 4
_ROUNDING = 1e-12  # by which a batch may differ from a loop
_LONGEST_MESSAGE = 200


class Failure(Exception):
    """One run of many gave no result. It is counted, and the others go on."""


class UserFunction:
    """A function that is given the values which its arguments name. Errors call it `role`.

    Its warnings and logs reach the user, once from each line of code.

    Parameters
    ----------
    variables
        Given where they are named, and all to `**kwargs`.
    extras
        Given only where they are named.
    if_required
        Given only where they are named with no default.
    leading
        Given first and by position, whatever the function calls them.
    lone
        The extra that a single argument receives if it names nothing else.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        role: str,
        variables: Collection[str] = (),
        extras: Collection[str] = (),
        *,
        if_required: Collection[str] = (),
        leading: Sequence[str] = (),
        lone: str | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"{role} is a {type(function).__name__}, but must be a function")
        self.role, self._function, self._heard = role, function, set[Hashable]()
        signature = inspect.signature(function)
        try:
            filled = signature.bind_partial(*leading).arguments
        except TypeError:
            raise InputError(f"{role} must take {', '.join(leading)} first, by position") from None
        rest = [p for p in signature.parameters.values() if p.name not in filled]
        named = [p for p in rest if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [p.name for p in named if p.default is p.empty]
        offered = {*variables, *extras, *(name for name in if_required if name in required)}
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in rest)
        self._by_position = [p.name for p in named if p.kind is p.POSITIONAL_ONLY]
        self._leading = list(leading)
        # From the name of an argument to that of its value.
        self._sources = {p.name: p.name for p in named if p.name in offered}
        unknown = [name for name in required if name not in offered]
        if lone and len(unknown) == 1 and not self._sources.keys() & {*variables, lone}:
            self._sources[unknown.pop()] = lone
        if lone and not named and any(p.kind is p.VAR_POSITIONAL for p in rest):
            self._leading.append(lone)
        if self.takes_any and lone not in self.names:
            self._sources = {name: name for name in variables} | self._sources
        if unknown:
            known = ", ".join([*leading, *variables, *extras, *if_required])
            raise InputError(f"{role} takes {unknown[0]!r}, but can be given only {known}")

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the values that it takes."""
        return (*self._leading, *self._sources.values())

    def __call__(self, values: Values) -> Any:
        with _once_each(self._heard), aloud():
            return self._call(values)

    def tentatively(self, values: Values) -> Any:
        """A call that it may not be written for, such as on a batch, so it is not `aloud`."""
        with _once_each(self._heard):
            return self._call(values)

    def each(self, rows: Iterable[Values]) -> list[Any]:
        """Its answer to each row. Any error becomes a `Failure`."""
        try:
            with _once_each(self._heard), aloud():
                return [self._call(values) for values in rows]
        except Exception as error:
            raise Failure(f"{self.role} raised {summary(error)}") from error

    def seeded(self, values: Values, rng: np.random.Generator) -> Any:
        """As `each`, for one row with `rng` and `seed`. It seeds NumPy's global generator too."""
        seed, global_seed = rng.integers(2**31, size=2).tolist()
        with globally_seeded(global_seed):
            return self.each([{"rng": rng, "seed": seed, **values}])[0]

    def _call(self, values: Values) -> Any:
        keywords = {name: values[key] for name, key in self._sources.items()}
        first = [values[key] for key in self._leading]
        first += [keywords.pop(name) for name in self._by_position if name in keywords]
        return self._function(*first, **keywords)


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, and put it back afterwards."""
    before = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002


def summary(error: Exception) -> str:
    """Its type and first line, and its place if that is in a `UserFunction`."""
    first_line = str(error).strip().partition("\n")[0]
    text = f"{type(error).__name__}: {first_line[:_LONGEST_MESSAGE]}"
    for caller, frame in pairwise(extract_tb(error.__traceback__)):
        if (caller.filename, caller.name) == (__file__, "_call"):
            return f"{text} ({Path(frame.filename).name}, line {frame.lineno})"
    return text


def copies(values: Values) -> dict[str, Any]:
    """Values that a user's function may change freely, with scalars as scalars."""
    return {name: np.array(value)[()] for name, value in values.items()}


@contextmanager
def _once_each(heard: set[Hashable]) -> Iterator[None]:
    """Let this thread warn or log from each line of code only once."""
    thread, show = threading.get_ident(), warnings.showwarning

    def is_new(*place: Hashable) -> bool:
        if threading.get_ident() != thread:
            return True
        new = place not in heard
        heard.add(place)
        return new

    def show_if_new(message: Any, category: Any, file: str, line: int, *rest: Any) -> None:
        if is_new(category, file, line):
            show(message, category, file, line, *rest)

    filters = {
        handler: lambda record, handler=handler: is_new(handler, record.pathname, record.lineno)
        for handler in filter(None, [*logging.root.handlers, logging.lastResort])
    }
    warnings.showwarning = show_if_new  # type: ignore[assignment]
    for handler, only_new in filters.items():
        handler.addFilter(only_new)
    try:
        yield
    finally:
        warnings.showwarning = show
        for handler, only_new in filters.items():
            handler.removeFilter(only_new)


def batch_or_loop(many: OnBatch, singly: OnBatch, batch: Batch) -> Floats:
    """The log densities `singly(batch)`, by way of `many` where that gives the same numbers."""
    values = verified_batch(many, singly, batch)
    return singly(batch) if values is None else values


def verified_batch(many: OnBatch, singly: OnBatch, batch: Batch) -> Floats | None:
    """`many(batch)`, or None if it fails or mixes the points up, as a sum over them would.

    Each point must get the same value in another batch, of another size and order. A few, among
    them the highest and the lowest, must also get it alone.
    """

    def take(rows: Any) -> Batch:
        return {name: values[rows] for name, values in batch.items()}

    count = len(next(iter(batch.values())))
    if count <= 2 * _SPOT_CHECKS:
        return None
    values, again = np.full((2, count), np.nan)
    with suppress(Exception):  # Written for one point. A real fault shows again in the loop.
        whole = many(batch)
        for rows in np.split(np.random.default_rng(0).permutation(count), [count // 3]):
            again[rows] = many(take(rows))
        values = whole
    finite = np.isfinite(values)
    if not finite.any() or not _same(values, again):
        return None
    ranked = np.flatnonzero(finite)[np.argsort(values[finite])]
    spots = ranked[np.linspace(0, len(ranked) - 1, _SPOT_CHECKS).astype(int)]
    spots = np.append(spots, np.flatnonzero(~finite)[:1])
    return values if _same(values[spots], singly(take(spots))) else None


def _same(first: Floats, second: Floats) -> bool:
    """NaN and -inf both mean that a point is ruled out."""
    return np.allclose(np.fmax(first, -np.inf), np.fmax(second, -np.inf), _ROUNDING, _ROUNDING)


def vectorised(
    function: Callable[..., Any], rows: Floats, expected: Floats
) -> Callable[[Floats], Floats] | None:
    """`function` with `axis=1`, or as it is, if that gives the `expected` value of each row.

    Unlike `batch_or_loop`, this decides once for all later batches, and for values of any scale.
    """
    for at_once in partial(function, axis=1), function:
        with suppress(Exception):  # it was written for one row, and may fail in any way
            found = at_once(rows.copy())
            same = np.allclose(found, expected, rtol=_ROUNDING, atol=0, equal_nan=True)
            if same and np.shape(found) == expected.shape:
                return at_once
    return None
