"""The finished simulations of a run, and their file.

The file is a NumPy `.npz` with no pickled objects. Its arrays, in version 1:

- `header`: JSON with `format` ("bayescheck calibration"), `version`, the `simulations` planned,
  `failures` by number, and `settings`, which lists `variables` and `quantities` as names with
  shapes; optionally `fixed_seed`, a message, and `constant`, a list of columns.
- `simulation`: the number of each finished one. The next two entries follow its order.
- `ranks`: float32, a column for each element of each quantity in C order; NaN if there are none.
- `draws`, `kept`, `ess`, `divergences`, `checksum`: draws made and kept, the least effective size,
  divergences, and the mean of asinh of the quantities, for replays.
- `probes`, `measured`: rows of values of `variables`; each variable's log density there, and then
  the log Jacobian.
"""

import json
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np

from bayescheck.inputs.archives import read_arrays
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import write_whole
from bayescheck.validation import points
from bayescheck.validation.calibration.experiment import RankExperiment, SimulationResult

FORMAT, VERSION = "bayescheck calibration", 1
MOST_RANKS = 10**8
_COLUMNS = {"draws": "i8", "kept": "i8", "ess": "f8", "divergences": "i8", "checksum": "f8"}
_REPLAYED = 3


class RunRecord:
    """`table` has a row for each simulation, by number, whether or not it is `done`."""

    def __init__(self, settings: dict[str, Any], probes: Floats, measured: Floats) -> None:
        self.settings, self.probes, self.measured = settings, probes, measured
        self.shapes = {name: tuple(shape) for name, shape in settings["quantities"]}
        self.labels = points.labels(self.shapes)
        self.failures: dict[int, str] = {}
        self.fixed_seed = ""
        self.constant = set(range(len(self.labels)))  # the columns that no simulation has moved
        ranks = "ranks", "f4", (len(self.labels),)
        self.table = np.zeros(0, [("done", "?"), *_COLUMNS.items(), ranks])

    def plan(self, simulations: int) -> None:
        """Make the run this long. Simulations beyond it are left out of the verdict, but kept."""
        if simulations * (len(self.labels) + 10) > MOST_RANKS:
            raise InputError(
                f"{simulations:,} simulations of {len(self.labels):,} quantities are too many: "
                f"the limit for this model is {MOST_RANKS // (len(self.labels) + 10):,}"
            )
        self.simulations = simulations
        more = np.zeros(max(0, simulations - len(self.table)), self.table.dtype)
        self.table = np.concatenate([self.table, more])

    @property
    def waiting(self) -> list[int]:
        return np.flatnonzero(~self.table["done"][: self.simulations]).tolist()

    def add(self, index: int, result: SimulationResult) -> None:
        if result.failure:
            self.failures[index] = result.failure
        else:
            self.constant &= result.constant
        ranks = np.nan if result.ranks is None else result.ranks
        self.table[index] = (True, *(getattr(result, name) for name in _COLUMNS), ranks)

    def write(self, path: Path) -> None:
        (done,) = np.nonzero(self.table["done"])
        header = {
            "format": FORMAT,
            "version": VERSION,
            "simulations": self.simulations,
            "settings": self.settings,
            "failures": self.failures,
            "fixed_seed": self.fixed_seed,
            "constant": sorted(self.constant),
        }
        arrays: dict[str, Any] = {name: self.table[name][done] for name in (*_COLUMNS, "ranks")}
        arrays |= {"simulation": done, "probes": self.probes, "measured": self.measured}
        np.savez(content := BytesIO(), header=json.dumps(header), **arrays)
        write_whole(path, content.getvalue())

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"there is no file {str(path)!r}")
        try:
            arrays = read_arrays(path)
            header = json.loads(arrays["header"].item())
            version = header["version"] if header["format"] == FORMAT else None
            if version == VERSION:
                return cls._from_version_1(header, arrays)
        except (KeyError, IndexError, TypeError, ValueError):
            version = None
        if version is None:
            raise InputError(f"{path} is not a saved calibration, or is damaged")
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {VERSION}: "
            "upgrade bayescheck"
        )

    @classmethod
    def _from_version_1(cls, header: dict[str, Any], arrays: dict[str, Any]) -> Self:
        done = arrays["simulation"]
        record = cls(header["settings"], arrays["probes"], arrays["measured"])
        record.plan(done.max(initial=0) + 1)
        record.plan(header["simulations"])
        record.failures = {int(index): str(text) for index, text in header["failures"].items()}
        record.fixed_seed = str(header.get("fixed_seed", ""))
        record.constant &= set(header.get("constant", ()))
        record.table["done"][done] = True
        for name in (*_COLUMNS, "ranks"):
            record.table[name][done] = arrays[name]
        return record

    def difference(self, experiment: RankExperiment) -> str:
        """Why `experiment` cannot carry on this run; empty if it can.

        Models and functions are compared by what they compute, not by how they are written.
        """
        if self.settings["variables"] != experiment.settings["variables"]:
            return "a different model (its variables or their shapes differ)"
        now = experiment.measure(self.probes)
        if not np.allclose(self.measured, now, rtol=1e-9, atol=1e-9, equal_nan=True):
            return "a different model (its density differs)"
        for name, value in experiment.settings.items():
            if self.settings[name] != value:
                return f"a run with {name} {self.settings[name]!r}, not {value!r}"
        if experiment.has_user_code:
            replayed = np.flatnonzero(self.table["done"])[:_REPLAYED]
            for index in [*replayed, *sorted(self.failures)[:1]]:
                then, again = self.table["checksum"][index], experiment(int(index)).checksum
                if not np.isclose(then, again, rtol=1e-9, atol=1e-9, equal_nan=True):
                    return (
                        f"a run in which simulation {index} came out differently (your inference, "
                        "simulator or quantities have changed, or do not draw from `rng`)"
                    )
        return ""
