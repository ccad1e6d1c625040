"""Let ``DetInferencer`` and ``inference_detector`` keep the radar reader, where they would put in an 8-bit one."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

import numpy as np
from mmcv.transforms import Compose
from mmdet.apis import DetInferencer, inference
from mmdet.registry import TRANSFORMS
from mmdet.utils import get_test_pipeline_cfg
from mmengine.registry import DefaultScope

from mmdet_sar.compat.patching import wrap
from mmdet_sar_core.files.listing import PICTURE_SUFFIXES
from mmdet_sar_core.pictures.drawing import save_picture, to_picture
from mmdet_sar_core.pictures.overviews import scaled_for_the_eye
from mmdet_sar_core.rasters.raster import Raster


def _is_picture(array: np.ndarray) -> bool:
    return array.dtype == np.uint8 and array.shape[2:] == (3,)


class _AsResults:
    """A pipeline's first step. mmdet sets the ``type`` of that for an array, to no effect here."""

    def __call__(self, source: Any) -> dict:
        results = (
            source if isinstance(source, dict) else {"img" if isinstance(source, np.ndarray) else "img_path": source}
        )
        if "img" in results and _is_picture(results["img"]):
            # mmdet's arrays are BGR.
            return {**results, "img": results["img"][..., ::-1]}
        return results


def _reads_rasters(cfg: Any) -> bool:
    return str(get_test_pipeline_cfg(cfg)[0]["type"]).endswith("LoadSARRaster")


def _steps(cfg: Any) -> list:
    if not _reads_rasters(cfg):
        return get_test_pipeline_cfg(cfg)
    with DefaultScope.overwrite_default_scope(cfg.get("default_scope", "mmdet")):
        return [_AsResults(), *map(TRANSFORMS.build, get_test_pipeline_cfg(cfg))]


def _init_pipeline(original: Callable[..., Compose], inferencer: DetInferencer, cfg: Any) -> Compose:
    return Compose(_steps(cfg)) if _reads_rasters(cfg) else original(inferencer, cfg)


def _visualize(
    original: Callable[..., Any], inferencer: DetInferencer, inputs: list, preds: list, **options: Any
) -> Any:
    """Draw on the raster as our reader gives it, since mmcv's reads only 8 bits."""
    folder = "" if options.get("no_save_vis") else options.get("img_out_dir")
    if not (folder or options.get("show") or options.get("return_vis")) or not _reads_rasters(inferencer.cfg):
        return original(inferencer, inputs, preds, **options)
    loader, pictures = get_test_pipeline_cfg(inferencer.cfg)[0], []
    for source, found in zip(inputs, preds):
        stored = _AsResults()(source)
        with Raster(stored.get("img", source), loader.get("bands"), loader.get("units")) as raster:
            picture = to_picture(scaled_for_the_eye(raster))
        name = Path(source).name if isinstance(source, str) else f"{inferencer.num_visualized_imgs:08}.jpg"
        pictures += original(inferencer, [picture], [found], **{**options, "img_out_dir": "", "return_vis": True})
        if folder:
            kept = Path(name).suffix.lower() in PICTURE_SUFFIXES
            save_picture(pictures[-1], Path(folder, "vis", name if kept else f"{Path(name).stem}.png"))
    return pictures


def install() -> None:
    wrap(DetInferencer, "_init_pipeline", _init_pipeline)
    wrap(DetInferencer, "visualize", _visualize)
    # Beneath the function, which a caller may have imported already.
    inference.get_test_pipeline_cfg = _steps
