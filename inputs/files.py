"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bayescheck.inputs.errors import InputError


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}") from None


def require_writable(path: Path) -> None:
    """Refuse now, and not after a long computation."""
    if path.is_dir():
        raise InputError(f"cannot write {str(path)!r}: it is a folder")
    if path.parent.is_file():
        raise InputError(f"cannot write {str(path)!r}: {str(path.parent)!r} is not a folder")
    with _blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=path.parent).cleanup()


def write_whole(path: Path, content: bytes) -> None:
    require_writable(path)
    with _blaming(path), TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        os.replace(draft, path)
