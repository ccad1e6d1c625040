"""Radar scenes to maps with trained models, and with no torch. The plugin, ``mmdet_sar``, builds on this."""

from __future__ import annotations

import importlib
from typing import Any

# Loaded at first use, so that help and errors need none of their libraries.
_MODULES = {
    "BatchError": "jobs.batches",
    "InputError": "errors",
    "Raster": "rasters.raster",
    "calibrate": "jobs.calibrating",
    "create_raster": "rasters.writer",
    "despeckle": "jobs.despeckling",
    "detect": "jobs.detection",
    "rx": "jobs.spectral_anomalies",
    "score_anomaly": "jobs.anomaly_scoring",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
