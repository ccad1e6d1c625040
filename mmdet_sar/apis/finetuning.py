"""Fine-tune a trained detector on a user's own labels."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import safetensors.torch
from mmdet.models.detectors import BaseDetector
from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmdet_sar.compat.private_runner import private_runner
from mmdet_sar.engine.fast_training import bare_model
from mmdet_sar.engine.progress import ProgressHook
from mmdet_sar.finetuning.data import user_data, write_part
from mmdet_sar.finetuning.epochs import EpochKeeper
from mmdet_sar.finetuning.recipe import EPOCHS, finetuning_config, read_steps, suited_scale
from mmdet_sar.finetuning.report import write_report
from mmdet_sar.finetuning.weights import bands_of, refitted_state
from mmdet_sar.running.devices import choose_device
from mmdet_sar.running.models import class_names, description_of, load_model, save_model
from mmdet_sar.running.thresholds import chosen_in
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_outputs, check_suffix, place_of, whole_file
from mmdet_sar_core.files.shipped import find_checkpoint
from mmdet_sar_core.jobs.batches import Report
from mmdet_sar_core.labels import read_class_file
from mmdet_sar_core.labels.finding import find_splits
from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.tiling.engine import Progress

_HEADER = "# Written by `mmdet-sar finetune`. tools/train.py repeats the run, and with --resume goes on with it.\n"
_MARK = ".finetune"
# Beyond this, validation would take a CPU longer than the epoch.
_MOST_VALIDATED_ON_CPU = 14e6


def _refuse_others_files(config: Path, folder: Path) -> None:
    """The user names neither, so ``overwrite`` must not reach a file of their own."""
    if config.exists() and not (config.is_file() and config.read_bytes().startswith(_HEADER.strip().encode())):
        raise InputError(f"{config}: is not a config that finetune wrote, and would be replaced; choose another output")
    if folder.exists() and not (
        folder.is_dir() and (folder / _MARK).exists() | ({each.name for each in folder.iterdir()} <= {"pieces"})
    ):
        raise InputError(f"{folder}: is not a folder that finetune made, and is needed; choose another output")


def _write_config(cfg: Config, path: Path) -> None:
    with whole_file(path) as draft:
        draft.write_text(_HEADER + cfg.pretty_text, "utf-8")


def finetune(
    data: str | Path,
    output: str | Path,
    *,
    model: str | Path | None = None,
    images: str | Path | None = None,
    epochs: int | None = None,
    classes: str | Path | None = None,
    label_format: str | None = None,
    bands: Bands = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> Path:
    """Write the best epoch as ``output``, and beside it the config and a folder with the report.

    The arguments are those of ``mmdet-sar finetune``. By default colour pictures start from ``vehicles``, and
    anything else from ``ships``.
    """
    check_suffix(output, [".safetensors"])
    if epochs is not None and epochs < 1:
        raise InputError(f"{epochs} epochs would train nothing; use 1 or more")
    config, folder = place_of(output).with_suffix(".py"), place_of(output).with_name(f"{Path(output).stem}_finetune")
    _refuse_others_files(config, folder)
    check_outputs([output, config, folder], overwrite, [data, images or data, find_checkpoint(model or "ships")])
    chosen, names = choose_device(device), read_class_file(Path(classes)) if classes else None
    start = load_model(model, kind=BaseDetector) if model else None
    parts = find_splits(Path(data), Path(images) if images else None, label_format, names)
    own = user_data(parts, Path(data), folder, bands, units, report)
    model = model or ("vehicles" if own.channels == 3 and not own.radar else "ships")
    start = start or load_model(model)

    scale, channels = suited_scale(start, own.lengths), bands_of(start) if own.channels == 1 else own.channels
    read = read_steps(Manifest.of("detect", description_of(start)), own, channels, {"bands": bands, "units": units})
    with DefaultScope.overwrite_default_scope("mmdet"):
        state = refitted_state(start, class_names(start), own.classes, channels)
    for name, content in ((_MARK, b""), ("start.safetensors", safetensors.torch.save(state))):
        with whole_file(folder / name) as draft:
            draft.write_bytes(content)
    most = _MOST_VALIDATED_ON_CPU if chosen.type == "cpu" else np.inf
    train = write_part(own.train, own, scale, folder / "train.json", bands, units)
    val = write_part(own.val, own, scale, folder / "val.json", bands, units, most)
    cfg = finetuning_config(start, own, train, read, scale, epochs or EPOCHS, folder)
    _write_config(cfg, config)
    report(
        f"Fine-tuning {model} on {len(train)} image(s) of {own.channels} band(s), with {len(val)} to validate. "
        f"Classes: {', '.join(own.classes)}. Objects are about {np.median(own.lengths):.0f} pixels long"
        + (f", so images are resized by {scale:g}" if scale != 1 else "")
    )

    run = EpochKeeper(report)
    with private_runner(Config(cfg.to_dict()), chosen) as runner:
        runner.register_hook(run)
        if progress:
            runner.register_hook(ProgressHook(progress))
        runner.train()
        trained = bare_model(runner).cpu()
    threshold = chosen_in(run.best.metrics) or start.cfg.test_evaluator.score_thr or 0.3
    trained.load_state_dict(run.weights)
    cfg.test_evaluator.score_thr = threshold
    trained.cfg, trained.dataset_meta = cfg, {"classes": own.classes}
    save_model(trained, output)
    _write_config(cfg, config)
    write_report(folder / "report.html", run, own.classes, threshold, read[0])
    kept = f"epoch {run.best.number}" if run.best.number else "the start, which no epoch bettered"
    report(f"Kept {kept}, with a score threshold of {threshold:g}\nConfig: {config}\nReport: {folder / 'report.html'}")
    return Path(output)
