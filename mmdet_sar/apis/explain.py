"""Pictures of what a trained detector has learned."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from mmcv.transforms import Compose
from mmdet.apis import inference_detector
from mmdet.models.detectors import BaseDetector
from mmdet.utils import get_test_pipeline_cfg

from mmdet_sar.apis.detectors import load_detector
from mmdet_sar.engine.gate_picture import gate_figure
from mmdet_sar.errors import InputError
from mmdet_sar.io.atomic import check_output
from mmdet_sar.io.pictures import save_picture


def _pipeline(model: BaseDetector, **reading: object) -> Compose:
    loader, *steps = get_test_pipeline_cfg(model.cfg)
    given = {name: value for name, value in reading.items() if value}
    if given and loader["type"] != "LoadSARRaster":
        raise InputError(
            f"{model.cfg.filename}: reads with {loader['type']}, which has no bands or units; use LoadSARRaster"
        )
    return Compose([{**loader, **given}, *steps])


def draw_gate(
    config: str | Path,
    checkpoint: str | Path,
    image: str | Path,
    output: str | Path,
    bands: Sequence[int] | None = None,
    units: str | None = None,
    overwrite: bool = False,
) -> None:
    """Draw the gate of each TransDeno (six at most) on ``image``, and the features before and after it."""
    check_output(output, overwrite, [image])
    model = load_detector(config, checkpoint)
    pipeline = _pipeline(model, bands=bands, units=units)
    save_picture(gate_figure(model, lambda: inference_detector(model, str(image), pipeline)), output)
