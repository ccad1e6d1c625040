"""A record of finished scenes, so that an interrupted batch can go on."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterable

from mmdet_sar_core.files.atomic import place_of, whole_file


def stamp(paths: Iterable[Any]) -> list:
    """Return what changes when any of the files does, or any file of a folder such as a product."""
    named = [Path(path) for path in paths if path and isinstance(path, (str, Path))]
    found = [each for path in named for each in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return [(str(path.absolute()), path.stat().st_size, path.stat().st_mtime_ns) for path in found if path.is_file()]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]


class Journal:
    """One JSON file for each scene, in ``OUTPUT.progress/``. An entry counts only for the same file and settings."""

    def __init__(self, output: str | Path, settings: Any) -> None:
        self.folder, self.settings = place_of(f"{output}.progress"), _digest(settings)

    def _entry(self, scene: Path) -> Path:
        return self.folder / f"{_digest([self.settings, stamp([scene])])}.json"

    def recall(self, scene: Path) -> Any:
        """Return what was kept, or None."""
        with suppress(OSError, ValueError):
            return json.loads(self._entry(scene).read_text("utf-8"))
        return None

    def keep(self, scene: Path, content: Any) -> None:
        with whole_file(self._entry(scene)) as draft:
            draft.write_text(json.dumps(content), "utf-8")

    def discard(self) -> None:
        """Remove the entries, and the folder unless it holds something else."""
        with suppress(OSError):
            for entry in self.folder.glob("[0-9a-f]" * 32 + ".json"):
                entry.unlink()
            self.folder.rmdir()
