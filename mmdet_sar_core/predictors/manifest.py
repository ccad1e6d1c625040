"""All that a job must know of a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.filters.tails import Alarms, Tail
from mmdet_sar_core.rasters.bands import Bands

JOBS = {"detect": "a detector", "despeckle": "a despeckler", "anomaly": "an anomaly model"}


def own_scale(step: Mapping[str, Any]) -> float | None:
    """Return the one factor that a pipeline's step resizes by, if that is all it does."""
    factor = step.get("scale_factor") if step.get("type") == "Resize" and not step.get("scale") else None
    return float(factor) if isinstance(factor, (int, float)) else None


@dataclass(frozen=True)
class Manifest:
    """A model's job, classes and threshold, and how it wants its input.

    Attributes:
        scaling: A key of ``SCALINGS``, or None for the 8-bit BGR of mmdet's own loader.
        channels: How many bands the model takes, if it says.
        bands, units: How its config reads a raster.
        resize: The width and height that its pipeline resizes to, and whether it keeps their ratio.
        scale: The factor that its pipeline resizes by instead, which the tiling applies.
        pad: The width and height that it then pads to, and with which value.
        input_size: The square that an anomaly model resizes to by itself.
        piece: The square that such a model learned from, or 0.
        pixel_m: The finest and coarsest pixels that it takes as they are, and the coarsest that it takes at all.
        afloat: Its objects are ships: bright, on water, and at sea level.
        alarms: How an anomaly model's threshold grows with the image.
        true_mean: A despeckler's result is to be corrected at bright targets, so that it keeps the scene's mean.
    """

    job: str
    classes: Sequence[str] = ()
    score_thr: float | None = None
    scaling: str | None = None
    channels: int | None = None
    bands: Bands = None
    units: str | None = None
    resize: tuple[int, int, bool] | None = None
    pad: tuple[int, int, Any] | None = None
    input_size: int | None = None
    pixel_m: Sequence[float] | None = None
    afloat: bool = False
    true_mean: bool = False
    scale: float = 1.0
    piece: int = 0
    alarms: Alarms = Alarms(0.0)

    @classmethod
    def of(cls, job: str, description: Mapping[str, Any]) -> Manifest:
        """Read the description that model files and ONNX files hold."""
        steps = {step["type"]: step for step in description.get("pipeline", ())}
        loader, scaling, resize = (steps.get(name) for name in ("LoadSARRaster", "ScaleSARRaster", "Resize"))
        card, classes = description.get("card") or {}, description.get("classes") or ()
        size = np.broadcast_to(resize["scale"], 2).tolist() if resize and resize.get("scale") else None
        pad, tail = steps.get("Pad", {}), description.get("tail")
        fill = pad.get("pad_val", 0)
        # A config that inherits from the ships' for other objects must not have their land skipped.
        card = card if list(card.get("classes", classes)) == list(classes) else {}
        return cls(
            job,
            classes,
            description.get("score_thr"),
            scaling.get("method", "radar") if scaling else "optical" if loader else None,
            scaling.get("channels") if scaling else None if loader else 3,
            loader and loader.get("bands"),
            loader and loader.get("units"),
            (size[0], size[1], bool(resize.get("keep_ratio"))) if size and resize else None,
            (pad["size"][0], pad["size"][1], fill.get("img", 0) if isinstance(fill, dict) else fill)
            if pad.get("size")
            else None,
            description.get("input_size") or description.get("model", {}).get("input_size"),
            card.get("pixel_m"),
            bool(card.get("afloat")),
            bool(card.get("true_mean")),
            own_scale(resize or {}) or 1.0,
            description.get("piece", 0),
            Alarms(description.get("score_thr") or 0.0, description.get("area", 0), tail and Tail(*tail)),
        )

    def require(self, job: str, model: object) -> None:
        if self.job != job:
            raise InputError(f"{model}: is {JOBS[self.job]}, which does another job; use {JOBS[job]}")
