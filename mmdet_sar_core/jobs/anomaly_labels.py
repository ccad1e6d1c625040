"""Folders that say which of their images are normal, and how well scores tell those apart."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np


def child_folder(folder: Path, name: str) -> Path | None:
    children = folder.iterdir() if folder.is_dir() else ()
    return next((child for child in children if child.is_dir() and child.name.lower() == name), None)


def labelled_part(folder: Path) -> Path | None:
    """Return the folder, or its ``test``, if that holds ``good`` or ``normal`` beside the kinds of anomaly."""
    parts = filter(None, (child_folder(folder, "test"), folder))
    return next((part for part in parts if child_folder(part, "good") or child_folder(part, "normal")), None)


def auroc(normal: np.ndarray, anomalous: np.ndarray) -> float:
    """The chance that an anomalous value beats a normal one, ties counting half. One sort, for millions of pixels."""
    normal, anomalous = np.sort(normal, None), np.sort(anomalous, None)
    ranks = sum(np.searchsorted(normal, anomalous, side).sum(dtype=np.float64) for side in ("left", "right"))  # type: ignore[call-overload]
    return float(ranks / 2 / normal.size / anomalous.size)


def labelled_summary(folder: Path, records: Sequence[dict]) -> str | None:
    """Score the records of a :func:`labelled_part`. Its loose files have no label."""
    parts: dict[bool, list[dict]] = {True: [], False: []}
    for record in records:
        kind, *rest = Path(record["path"]).relative_to(folder).parts
        parts[kind.lower() in ("good", "normal")] += [record] if rest else []
    if not all(parts.values()):
        return None
    normal, others = (np.array([(each["score"], each["anomalous"]) for each in part]).T for part in parts.values())
    return (
        f"AUROC {auroc(normal[0], others[0]):.3f}; flagged {others[1].sum():g} of {len(others[1])} anomalous images "
        f"and {normal[1].sum():g} of {len(normal[1])} normal ones"
    )
