"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import platform
import shutil
import zlib
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from mmdet_sar_core.errors import InputError

_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"


def check_suffix(path: str | Path, suffixes: Sequence[str]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: this format is not written here; end the name in {' or '.join(suffixes)}")


def place_of(path: str | Path) -> Path:
    """Return where an output goes. Checking and writing both ask here, so that they cannot differ on ``..``."""
    path = Path(path)
    return Path(os.path.realpath(path)) if path.name in ("", "..") else Path(os.path.realpath(path.parent), path.name)


def check_outputs(paths: Iterable[str | Path], overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work, an output that is or holds an input, cannot be made, or exists without ``overwrite``."""
    held: dict[tuple[int, int], Path] | None = None
    for name in paths:
        path = place_of(name)
        folder = next(parent for parent in (*path.parents, path) if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{name}: cannot be written, as {folder} is read-only or no folder; choose another output")
        if not path.exists():
            continue
        if held is None:
            sources = [source for source in map(Path, inputs) if source.exists()]
            held = {_identity(each): source for source in sources for each in (source, *source.resolve().parents)}
        if _identity(path) in held:
            raise InputError(
                f"{name}: writing here would replace the input {held[_identity(path)]}; choose another output"
            )
        if not overwrite and not (path.is_dir() and not any(path.iterdir())):
            raise InputError(f"{name}: already exists; choose another output or pass --overwrite")


def check_output(path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    check_outputs([path], overwrite, inputs)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _remove(draft: Path) -> None:
    if os.path.isdir(draft):
        shutil.rmtree(draft)
    elif os.path.exists(draft):
        draft.unlink()


@lru_cache(maxsize=256)
def _sweep(folder: Path) -> None:
    """Remove, once in a run, the drafts that killed processes of this machine left."""
    for draft in folder.glob(f".{_MACHINE}.*.partial.*") if os.name == "posix" else ():
        with suppress(OSError, ValueError):
            try:
                os.kill(int(draft.name.split(".")[2]), 0)
            except ProcessLookupError:
                _remove(draft)


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a path at which to write a file or folder. It becomes ``path`` on success, and is removed on failure."""
    path = place_of(path)
    draft = path.with_name(f".{_MACHINE}.{os.getpid()}.partial.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _sweep(path.parent)
        yield draft
        if draft.is_dir() and path.is_dir():
            # A folder cannot be renamed over another, so the old one takes the draft's place and fate.
            old = path.rename(path.with_name(f"{path.name}.{os.getpid()}.old"))
            draft.rename(path)
            old.rename(draft)
        else:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}); check the folder and disk") from error
    finally:
        _remove(draft)
