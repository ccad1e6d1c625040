"""Load a trained model whole, or not at all, and save it for others."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable

import safetensors.torch
from mmdet.registry import MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmengine.runner.checkpoint import CheckpointLoader

from mmdet_sar.compat.checkpoints import require_fit
from mmdet_sar.compat.safeguards import safeguards
from mmdet_sar.models import PasteAnomalyDetector
from mmdet_sar.running.configs import load_config
from mmdet_sar.running.thresholds import validated_threshold
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_output, check_suffix, whole_file
from mmdet_sar_core.files.model_file import is_safetensors, read_description, to_metadata
from mmdet_sar_core.files.shipped import find_checkpoint


def _check_types(settings: Any, path: str) -> None:
    """mmengine imports a dotted type, and mmcv evaluates that of NMS, so a file's types must be plain names."""
    if isinstance(settings, dict):
        if not re.fullmatch(r"(mmdet\.)?\w+", str(settings.get("type", "none"))):
            raise InputError(f"{path}: refused, because loading it would run code ({settings['type']}); use --config")
        settings = list(settings.values())
    for each in settings if isinstance(settings, list) else ():
        _check_types(each, path)


def _stored_config(path: str) -> Config:
    stored = read_description(path) if is_safetensors(path) else {}
    if "model" not in stored:
        raise InputError(f"{path}: does not say what model it is; give it as --checkpoint, with its --config")
    _check_types(stored, path)
    # JSON has no tuples, and transforms insist on them.
    pipeline = [
        {**step, **{key: tuple(step[key]) for key in ("scale", "size") if isinstance(step.get(key), list)}}
        for step in stored["pipeline"]
    ]
    return Config(
        {
            "model": stored["model"],
            "test_dataloader": {"dataset": {"pipeline": pipeline}},
            "test_evaluator": {"score_thr": stored.get("score_thr")},
            "model_card": stored.get("card"),
        }
    )


def load_model(checkpoint: str | Path, config: str | Path | Config | None = None, kind: type | None = None) -> Any:
    """Build a model on the CPU, with its config as ``cfg``. A checkpoint that does not fill it is an error.

    Shipped and published weights need no ``config``. A model that is not of the class ``kind`` is refused.
    """
    path = find_checkpoint(checkpoint)
    with safeguards():
        stored = CheckpointLoader.load_checkpoint(path, "cpu", logger="silent")
    cfg = _stored_config(path) if config is None else load_config(config)
    with DefaultScope.overwrite_default_scope(cfg.get("default_scope", "mmdet")):
        model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval()
    if kind and not isinstance(model, kind):
        raise InputError(
            f"{config or checkpoint}: is a {type(model).__name__}, which does another job; use a model for this one"
        )
    state = {re.sub(r"^module\.", "", key): value for key, value in stored.get("state_dict", stored).items()}
    require_fit(model, state, checkpoint)
    model.load_state_dict(state, strict=False)
    model.cfg, model.dataset_meta = cfg, stored.get("meta", {}).get("dataset_meta") or {}
    model.checkpoint_meta = stored.get("meta", {})
    return model


def class_names(model: Any) -> list[str]:
    """Take them from the checkpoint, or else from the config's test set."""
    dataset = model.cfg.get("test_dataloader", {}).get("dataset", {})
    classes = model.dataset_meta.get("classes") or dataset.get("metainfo", {}).get("classes", ())
    return [classes] if isinstance(classes, str) else list(classes)


def stored_score_thr(model: Any) -> float | None:
    evaluator = model.cfg.get("test_evaluator")
    return evaluator.get("score_thr") if isinstance(evaluator, dict) else None


def description_of(model: Any) -> dict[str, Any]:
    """Return what a model file says of itself: settings, test pipeline with its scaling, classes and threshold."""
    description = {
        "model": model.cfg.model,
        "pipeline": get_test_pipeline_cfg(model.cfg),
        "classes": class_names(model),
        "score_thr": stored_score_thr(model),
    }
    if isinstance(model, PasteAnomalyDetector):
        description.update(zip(("score_thr", "area", "tail"), model.alarms), piece=int(model.piece))
    return {**description, "card": model.cfg.model_card} if model.cfg.get("model_card") else description


def publish_weights(
    config: str | Path | Config,
    checkpoint: str | Path,
    output: str | Path,
    overwrite: bool = False,
    score_thr: float | None = None,
    report: Callable[[str], None] = print,
) -> None:
    """Write the weights and all that is needed to run them as one safetensors file.

    A detector's threshold is ``score_thr``, or the one that this checkpoint's validation chose, or else its config's.
    """
    check_suffix(output, [".safetensors"])
    check_output(output, overwrite, [find_checkpoint(checkpoint)])
    model = load_model(checkpoint, config)
    sources = {
        "as given": score_thr,
        "chosen on validation": validated_threshold(find_checkpoint(checkpoint), model.checkpoint_meta),
        "from the config, since no validation of this checkpoint is recorded beside it": stored_score_thr(model),
    }
    for source, threshold in sources.items():
        if threshold is not None:
            model.cfg.test_evaluator = {"score_thr": threshold}
            report(f"Score threshold {threshold:g}, {source}")
            break
    save_model(model, output)


def save_model(model: Any, output: str | Path) -> None:
    tensors = {key: value.contiguous().clone() for key, value in model.state_dict().items()}
    with whole_file(output) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, to_metadata(**description_of(model))))
