"""Score thresholds that validation chose. A checkpoint is written before its validation, so they lie beside it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Mapping

from mmdet_sar_core.files.text import read_json
from mmdet_sar_core.geo.tables import write_json

_FILE = "validated_thresholds.json"


def chosen_in(metrics: Mapping[str, float]) -> float | None:
    """Round down, so that the detection which set the threshold passes it."""
    found = [value for key, value in metrics.items() if "best_score_thr@" in key]
    return math.floor(100 * found[0]) / 100 if found else None


def _recorded(folder: Path) -> dict[str, float]:
    return read_json(folder / _FILE) if (folder / _FILE).is_file() else {}


def record_threshold(folder: Path, step: int, run: str, threshold: float) -> None:
    write_json(folder / _FILE, {**_recorded(folder), f"{run} {step}": threshold})


def validated_threshold(checkpoint: str | Path, meta: Mapping[str, Any]) -> float | None:
    return _recorded(Path(checkpoint).parent).get(f"{meta.get('experiment_name')} {meta.get('iter')}")
