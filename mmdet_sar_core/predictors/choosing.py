"""From the name of a model to what runs it."""

from __future__ import annotations

import importlib.util
import os
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmdet_sar_core.errors import InputError, StackError
from mmdet_sar_core.files.journal import stamp
from mmdet_sar_core.files.shipped import WEIGHTS_DIR, find_checkpoint
from mmdet_sar_core.predictors.base import Predictor
from mmdet_sar_core.predictors.onnx_runtime import OnnxPredictor


def _may_have_gpu() -> bool:
    """Importing torch to ask would take seconds, so first see whether it and a driver are there at all."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(shutil.which("nvidia-smi")) and importlib.util.find_spec("mmdet") is not None


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


@lru_cache(maxsize=3)
def _kept(path: Path, job: str, device: str | None, version: str) -> Predictor:
    if _is_onnx(path):
        predictor = OnnxPredictor(path)
        predictor.manifest.require(job, path)
        return predictor
    return _in_torch(path, job, device)


def _in_torch(path: str | Path, job: str, device: str | None, config: Any = None) -> Predictor:
    # The plugin lies above the core, and is loaded only for a model that needs it.
    try:
        plugin = importlib.import_module("mmdet_sar.running.predictors")
    except StackError as error:
        raise StackError(
            f"{path}: runs in PyTorch, unless `mmdet-sar export` turns it into ONNX for the CPU. {error}"
        ) from error
    return plugin.open_in_torch(path, job, device, config)


def open_predictor(model: str | Path, job: str, device: str | None = None, config: Any = None) -> Predictor:
    """Open shipped weights by name, or a file. A model with no ``config`` is kept until its file changes.

    ONNX files, and shipped weights on a CPU, run in ONNX Runtime; all else in PyTorch.
    """
    path, on_cpu = Path(find_checkpoint(model)), str(device) == "cpu"
    if _is_onnx(path) and (config is not None or not (on_cpu or device is None)):
        raise InputError(
            f"{path}: is an ONNX file, which runs on the CPU and needs no config; give it as --model alone"
        )
    if config is not None:
        return _in_torch(model, job, device, config)
    exported = path.with_suffix(".onnx")
    if path.parent == WEIGHTS_DIR and exported.is_file() and (on_cpu or (device is None and not _may_have_gpu())):
        path = exported
    if "://" in str(model):
        return _in_torch(model, job, device)
    if not path.is_file():
        shipped = ", ".join(sorted(each.stem for each in WEIGHTS_DIR.glob("*.safetensors")))
        cause = "is a folder" if path.is_dir() else "no such file"
        raise InputError(f"{model}: {cause}; name a model file, or one of {shipped}")
    return _kept(path, job, None if _is_onnx(path) else device, repr(stamp([path])))
