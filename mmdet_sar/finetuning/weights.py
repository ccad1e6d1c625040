"""A trained detector, refitted to other classes and bands with every weight that still fits."""

from __future__ import annotations

import copy
import math
from typing import Any, Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor

from mmdet_sar.compat.pretrained import adapt_stem
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import folded


def _set_everywhere(settings: Any, key: str, value: Any) -> None:
    if isinstance(settings, dict) and key in settings:
        settings[key] = value
    for each in (
        settings.values() if isinstance(settings, dict) else settings if isinstance(settings, (list, tuple)) else ()
    ):
        _set_everywhere(each, key, value)


def _stem(model: Any) -> tuple[str, Tensor]:
    return next((name, weight) for name, weight in model.named_parameters() if weight.ndim == 4)


def bands_of(model: Any) -> int:
    return _stem(model)[1].shape[1]


def refitted_settings(model: Any, classes: int, bands: int) -> Any:
    settings = copy.deepcopy(model.cfg.model)
    _set_everywhere(settings, "num_classes", classes)
    # Every weight comes from the trained model, so nothing is to be downloaded.
    _set_everywhere(settings, "init_cfg", None)
    if bands != bands_of(model):
        settings.backbone.in_channels, inputs = bands, settings.data_preprocessor
        inputs.update({key: [float(np.mean(inputs[key]))] for key in ("mean", "std") if key in inputs})
        inputs.pop("bgr_to_rgb", None)
    return settings


def _for_classes(key: str, old: Tensor, each: int, count: int, sources: Sequence[int | None]) -> Tensor:
    """Rearrange a layer that has ``each`` rows for each of ``count`` classes, and then any for the background.

    A new class starts as the mean of the old ones, which is to say as any object.
    """
    by_class = "reg" in key
    rows = (
        old[: each * count].unflatten(0, (count, each) if by_class else (each, count)).movedim(0 if by_class else 1, 0)
    )
    fresh = rows.mean(0)
    if len(old) > each * count and key.endswith("bias"):
        # Under a softmax, the new classes share what one old class scored.
        fresh = fresh - math.log(max(list(sources).count(None), 1))
    chosen = torch.stack([fresh if source is None else rows[source] for source in sources], 0 if by_class else 1)
    return torch.cat([chosen.flatten(0, 1), old[each * count :]])


def refitted_state(model: Any, old_classes: Sequence[str], classes: Sequence[str], bands: int) -> dict[str, Tensor]:
    state = dict(model.state_dict())
    if bands != bands_of(model):
        state[_stem(model)[0]] = adapt_stem(_stem(model)[1].detach(), bands)
    # The layers that grow with the classes are the class layers.
    try:
        one, two = (MODELS.build(refitted_settings(model, count, bands)).state_dict() for count in (1, 2))
    except TypeError as error:
        raise InputError(f"its backbone cannot take {bands} band(s); choose {bands_of(model)} with --bands") from error
    known = {folded(name): index for index, name in enumerate(old_classes)}
    sources = [known.get(folded(name)) for name in classes]
    for key in (key for key in one if one[key].shape != two[key].shape):
        each = len(two[key]) - len(one[key])
        state[key] = _for_classes(key, state[key], each, 1 + (len(state[key]) - len(one[key])) // each, sources)
    return {key: value.contiguous().clone() for key, value in state.items()}
