"""Let ``DetInferencer`` keep the radar reader, where it would put in an 8-bit one."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from mmcv.transforms import Compose
from mmdet.apis import DetInferencer
from mmdet.utils import get_test_pipeline_cfg

from mmdet_sar.compat.patching import wrap


def _as_results(source: Any) -> dict:
    if isinstance(source, dict):
        return source
    return {"img": source} if isinstance(source, np.ndarray) else {"img_path": source}


def _init_pipeline(original: Callable[..., Compose], inferencer: DetInferencer, cfg: Any) -> Compose:
    steps = get_test_pipeline_cfg(cfg)
    if not str(steps[0]["type"]).endswith("LoadSARRaster"):
        return original(inferencer, cfg)
    return Compose([_as_results, *steps])


def install() -> None:
    wrap(DetInferencer, "_init_pipeline", _init_pipeline)
