"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator

from mmdet_sar.errors import InputError


def check_output(path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse an output that is or holds an input, or that exists when ``overwrite`` is off."""
    path = Path(path)
    if not path.exists():
        return
    for source in map(Path, inputs):
        if source.exists() and (path.samefile(source) or path.resolve() in source.resolve().parents):
            raise InputError(f"{path}: writing here would replace the input {source}; choose another output")
    if not overwrite and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path}: already exists; choose another output or pass --overwrite")


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a path at which to write a file or folder. It becomes ``path`` on success, and is removed on failure."""
    path = Path(os.path.abspath(path))
    draft = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and path.is_dir():
            # A folder cannot be renamed over another, so the old one takes the draft's place and fate.
            old = path.rename(f"{draft}.old")
            draft.rename(path)
            old.rename(draft)
        else:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}); check the folder and disk") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()
