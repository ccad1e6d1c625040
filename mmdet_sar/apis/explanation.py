"""Pictures of what a trained detector has learned."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Sequence

from mmcv.transforms import Compose
from mmdet.apis import inference_detector
from mmdet.models.detectors import BaseDetector
from mmdet.utils import get_test_pipeline_cfg
from mmengine.registry import DefaultScope

from mmdet_sar.pictures.gates import gate_figure
from mmdet_sar.pictures.offsets import offset_figure
from mmdet_sar.running.models import load_model
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_output
from mmdet_sar_core.pictures.drawing import save_picture


def _pipeline(model: BaseDetector, **reading: object) -> Compose:
    loader, *steps = get_test_pipeline_cfg(model.cfg)
    given = {name: value for name, value in reading.items() if value}
    if given and loader["type"] != "LoadSARRaster":
        raise InputError(
            f"{model.cfg.filename}: reads with {loader['type']}, which has no bands or units; use LoadSARRaster"
        )
    with DefaultScope.overwrite_default_scope(model.cfg.get("default_scope", "mmdet")):
        return Compose([{**loader, **given}, *steps])


def explain(
    picture: str,
    config: str | Path,
    checkpoint: str | Path,
    image: str | Path,
    output: str | Path,
    bands: Sequence[int] | None = None,
    units: str | None = None,
    overwrite: bool = False,
) -> None:
    """Draw what a detector has learned, on ``image``.

    ``picture`` is ``"gate"`` for TransDeno's gates (six at most) with the features before and after them, or
    ``"offsets"`` for the sampling points of the last four deformable layers.
    """
    figures: dict[str, Callable[..., Any]] = {"gate": gate_figure, "offsets": offset_figure}
    if picture not in figures:
        raise InputError(f"picture={picture!r} is unknown; use 'gate' or 'offsets'")
    check_output(output, overwrite, [image])
    model = load_model(checkpoint, config, BaseDetector)
    pipeline = _pipeline(model, bands=bands, units=units)
    save_picture(figures[picture](model, lambda: inference_detector(model, str(image), pipeline)), output)
