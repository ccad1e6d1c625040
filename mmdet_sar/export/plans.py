"""What to trace for each kind of model, on which images, and how to compare the result with PyTorch."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np
import torch
from mmdet.models.dense_heads import RTMDetHead
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmdet_sar.export.graphs import DetectorGraph
from mmdet_sar.models.anomaly.detector import PasteAnomalyDetector
from mmdet_sar.models.despecklers.base import BaseDespeckler
from mmdet_sar.running.predictors import lift_caps
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.scaling import compress
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.streets import simulate_street

_FREE_IMAGE = {0: "batch", 2: "height", 3: "width"}


class Plan(NamedTuple):
    """A graph, the free axes of its inputs and outputs, and how far ONNX Runtime's outputs are from the model's."""

    graph: nn.Module
    inputs: dict[str, dict]
    outputs: dict[str, dict]
    sample: Callable[[int, tuple[int, int]], tuple[Tensor, ...]]
    difference: Callable[[tuple[Tensor, ...], list[np.ndarray]], float]


class _Call(nn.Module):
    def __init__(self, model: nn.Module, method: str) -> None:
        super().__init__()
        self.model, self.method = model, method

    def forward(self, *inputs: Tensor) -> Any:
        return getattr(self.model, self.method)(*inputs)


def _intensity(count: int, shape: tuple[int, int]) -> np.ndarray:
    scenes = [simulate_scene(np.random.default_rng(seed), shape, 5).intensity for seed in range(count)]
    return np.array(scenes, np.float32)[:, None]


def _images(model: Any, count: int, shape: tuple[int, int]) -> tuple[Tensor]:
    bands = next(layer for layer in model.modules() if isinstance(layer, nn.Conv2d)).in_channels
    if bands != 3:
        return (torch.from_numpy(compress(np.sqrt(_intensity(count, shape))).repeat(bands, 1)),)
    streets = [simulate_street(np.random.default_rng(seed), shape, 5)[0] for seed in range(count)]
    return (torch.from_numpy(np.array(streets, np.float32)).permute(0, 3, 1, 2).contiguous(),)


def _relative(expected: Tensor, actual: np.ndarray) -> float:
    return float(np.abs(expected.numpy() - actual).max() / expected.abs().max().clamp(min=1))


def predicted_rows(model: Any, images: Tensor) -> Tensor:
    """Return mmdet's own detections, a row each: box, score, label, image, and any oriented box's bounds and sizes."""
    meta = {"img_shape": images.shape[2:], "ori_shape": images.shape[2:], "scale_factor": (1.0, 1.0)}
    samples = model.test_step({"inputs": list(images), "data_samples": [DetDataSample(metainfo=meta) for _ in images]})
    rows = []
    for number, found in enumerate(sample.pred_instances for sample in samples):
        shapes = [found.corners, found.sizes] if "corners" in found else []
        rows.append(_rows(images, found.bboxes, found.scores, found.labels, torch.full((len(found),), number), *shapes))
    return torch.cat(rows)


def _rows(images: Tensor, boxes: Tensor, scores: Tensor, labels: Tensor, index: Tensor, *shapes: Tensor) -> Tensor:
    # Corners are compared by their bounds, since a box turned by 180° is the same box.
    lengths = [boxes, *([shapes[0].amin(1), shapes[0].amax(1), shapes[1]] if shapes else [])]
    return torch.column_stack([torch.cat(lengths, 1) / max(images.shape[2:]), scores, labels, index]).double()


def _box_difference(graph: DetectorGraph, inputs: tuple[Tensor, ...], actual: list[np.ndarray]) -> float:
    """Compare with mmdet's own prediction. One box in twenty may differ: rounding decides a tie in NMS."""
    (images,), (*found, peak), shapes = inputs, actual[:5], actual[5:]
    both = (_rows(images, *map(torch.from_numpy, (*found, *shapes))), predicted_rows(graph.model, images))
    # A far row on each side stands for "no match".
    ours, theirs = (torch.cat([rows, torch.full((1, rows.shape[1]), -9.0)]) for rows in both)
    gaps = torch.cdist(ours, theirs, p=np.inf)
    unmatched = torch.cat([gaps.amin(0), gaps.amin(1)]).quantile(0.95, interpolation="nearest")
    return max(float(unmatched), _relative(graph(images)[4], peak))


def plan_for(model: Any) -> Plan:
    def images(count: int, shape: tuple[int, int]) -> tuple[Tensor]:
        return _images(model, count, shape)

    if isinstance(model, BaseDespeckler):
        model.radiometric = True
        return Plan(
            _Call(model, "despeckle"),
            {"intensity": _FREE_IMAGE, "looks": {0: "batch"}},
            {"despeckled": _FREE_IMAGE},
            lambda count, shape: (torch.from_numpy(_intensity(count, shape)), torch.linspace(1, 4, count)),
            lambda inputs, actual: _relative(model.despeckle(*inputs).sqrt(), np.sqrt(actual[0])),
        )
    if isinstance(model, PasteAnomalyDetector):
        return Plan(
            _Call(model, "score"),
            {"image": _FREE_IMAGE},
            {"score": {0: "batch"}, "heat": {0: "batch", 1: "height", 2: "width"}},
            images,
            lambda inputs, actual: max(map(_relative, model.score(*inputs), actual)),
        )
    if not isinstance(model, BaseDetector):
        raise InputError(f"a {type(model).__name__} is not exported; name a detector, despeckler or anomaly model")
    lift_caps(model)
    if isinstance(getattr(model, "bbox_head", None), RTMDetHead):
        # Its neck needs whole cells, and its configs leave the padding to the pipeline.
        model.data_preprocessor.pad_size_divisor = model.bbox_head.prior_generator.strides[-1][0]
    graph = DetectorGraph(model)
    outputs = {name: {0: "batch" if name == "peak" else "detections"} for name in graph.outputs}
    return Plan(graph, {"image": _FREE_IMAGE}, outputs, images, lambda *both: _box_difference(graph, *both))
