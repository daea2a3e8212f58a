"""NumPy's .npz files."""

import zlib
from pathlib import Path
from typing import Any
from unicodedata import normalize
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from bayescheck.inputs.errors import InputError


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Every array, by name. Pickled objects are refused, since loading one can run any code."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            return {name: _composed(np.asarray(archive[name])) for name in archive}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (BadZipFile, EOFError, ValueError, zlib.error) as error:
        raise InputError(
            f"cannot read {path} ({error}): save plain arrays with numpy.savez, "
            "and text labels as y.astype(str)"
        ) from None


def _composed(array: NDArray[Any]) -> NDArray[Any]:
    """Text with one spelling of each accent, as in a table's labels."""
    if array.dtype.kind != "U":
        return array
    return np.array([normalize("NFC", text) for text in array.flat], str).reshape(array.shape)
