"""Rewritten graphs on disk, beside PyTensor's compiled code, for the next process to use.

A file opens with a checksum of its content and its key, and the key includes the code that makes
graphs. So a file that is damaged, outdated or half written by another process is passed over.
"""

import io
import pickle
import sys
import zlib
from collections.abc import Hashable
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import scipy
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.basic import AtomicVariable, Variable

_FILES = 4096  # a key has one place among them, which bounds the space taken
_LARGEST = 2**18  # bytes
_CHECKSUM = sha256().digest_size
# Code from anywhere else could change unnoticed.
_VERSIONED = {"bayescheck", "numpy", "pymc", "pytensor", "scipy", *sys.stdlib_module_names}


def load(key: Hashable) -> Any:
    """What was saved under `key`, or None."""
    with suppress(Exception):  # whatever fails, the graph can be made again
        digest = _digest((_versions(), key))
        stored = _path(digest).read_bytes()
        checksum, content = stored[:_CHECKSUM], stored[_CHECKSUM:]
        if checksum == sha256(digest + content).digest():
            return pickle.loads(zlib.decompress(content))
    return None


def save(key: Hashable, value: Any) -> None:
    """Unless either holds a user's own code or a variable that it does not define."""
    with suppress(Exception):  # pickling refuses in many ways
        digest, content = _digest((_versions(), key)), zlib.compress(_pickled(value), 1)
        if len(content) <= _LARGEST:
            (path := _path(digest)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sha256(digest + content).digest() + content)


def _folder() -> Path:
    return Path(pytensor.config.base_compiledir, "bayescheck")


def _path(digest: bytes) -> Path:
    return _folder() / str(int.from_bytes(digest) % _FILES)


def _digest(key: Hashable) -> bytes:
    """Part by part, since a pickle of the whole would depend on which parts are one object."""
    return sha256(b"".join(map(_digest, key))).digest() if isinstance(key, tuple) else _of_part(key)


@lru_cache(maxsize=1024, typed=True)
def _of_part(part: Hashable) -> bytes:
    return sha256(b"part" + _pickled(part)).digest()


@cache
def _versions() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    libraries = (library.__version__ for library in (np, pm, pytensor, scipy))
    return " ".join([sys.version, *libraries, pytensor.config.floatX, sha256(sources).hexdigest()])


def _pickled(value: Any) -> bytes:
    _VersionedPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _VersionedPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        is_code = isinstance(obj, type | FunctionType)
        is_foreign = is_code and obj.__module__.partition(".")[0] not in _VERSIONED
        is_input = isinstance(obj, Variable) and not (obj.owner or isinstance(obj, AtomicVariable))
        if is_foreign or is_input or isinstance(obj, FromFunctionOp):
            raise pickle.PicklingError(f"{obj} may change")
        return NotImplemented
