"""Load a trained detector whole, or not at all, and save it for others."""

from __future__ import annotations

from pathlib import Path

import safetensors.torch
from mmdet.models.detectors import BaseDetector
from mmdet.registry import MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader

from mmdet_sar.apis.shipped import find_checkpoint, load_config
from mmdet_sar.errors import InputError
from mmdet_sar.io.atomic import check_output, whole_file
from mmdet_sar.io.model_file import to_metadata


def load_detector(config: str | Path, checkpoint: str | Path, device: str = "cpu") -> BaseDetector:
    """Like mmdet's ``init_detector``, but a checkpoint that does not fill the model is an error."""
    cfg = load_config(config)
    stored = CheckpointLoader.load_checkpoint(find_checkpoint(checkpoint), "cpu", logger="silent")
    model = _build(cfg)
    try:
        missing = model.load_state_dict(stored.get("state_dict", stored), strict=False).missing_keys
    except RuntimeError as error:
        missing = [str(error).split("size mismatch for ")[-1].partition(":")[0]]
    if missing:
        raise InputError(
            f"{checkpoint}: has no weights that fit {missing[0]} of {config}; use the config that trained it"
        )
    model.dataset_meta = stored.get("meta", {}).get("dataset_meta") or model.dataset_meta
    return model.to(device)


def _build(cfg: Config) -> BaseDetector:
    init_default_scope(cfg.get("default_scope", "mmdet"))
    model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval()
    model.cfg = cfg
    dataset = (cfg.get("test_dataloader") or {}).get("dataset", {})
    while "dataset" in dataset or "datasets" in dataset:
        dataset = dataset.get("dataset") or dataset["datasets"][0]
    model.dataset_meta = dict(dataset.get("metainfo") or {})
    return model


def publish_weights(config: str | Path, checkpoint: str | Path, output: str | Path, overwrite: bool = False) -> None:
    """Write the weights, the model's settings, its test pipeline and its classes as one safetensors file."""
    if Path(output).suffix != ".safetensors":
        raise InputError(f"{output}: weights are published as safetensors; end the name in .safetensors")
    check_output(output, overwrite, [find_checkpoint(checkpoint)])
    model = load_detector(config, checkpoint)
    cfg = model.cfg
    evaluator = cfg.get("test_evaluator")
    metadata = to_metadata(
        model=cfg.model,
        pipeline=get_test_pipeline_cfg(cfg),
        classes=list(model.dataset_meta.get("classes", ())),
        score_thr=evaluator.get("score_thr") if isinstance(evaluator, dict) else None,
    )
    tensors = {key: value.contiguous().clone() for key, value in model.state_dict().items()}
    with whole_file(output) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))
