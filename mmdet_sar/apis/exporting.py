"""Write a model as ONNX with standard operators, and prove that the file gives PyTorch's results."""

from __future__ import annotations

import inspect
import io
import warnings
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np
import torch
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from mmdet.utils import get_test_pipeline_cfg
from torch import Tensor, nn

from mmdet_sar.apis.models import description_of, load_model
from mmdet_sar.compat.kernels import our_kernels
from mmdet_sar.datasets.simulation import simulate_scene
from mmdet_sar.datasets.streets import simulate_street
from mmdet_sar.engine.export_graphs import DetectorGraph
from mmdet_sar.engine.scene_detection import lift_caps
from mmdet_sar.errors import InputError
from mmdet_sar.io.atomic import check_output, check_suffix, whole_file
from mmdet_sar.io.scaling import RADAR_CEILING, compress
from mmdet_sar.io.shipped_configs import find_checkpoint
from mmdet_sar.models import PasteAnomalyDetector
from mmdet_sar.models.despecklers import BaseDespeckler

OPSET = 17
_TOLERANCE = 2e-3
_FREE_IMAGE = {0: "batch", 2: "height", 3: "width"}
_SCALING = {
    "radar": f"255 * log(1 + min(amplitude / level, {RADAR_CEILING:g})) / log({RADAR_CEILING + 1:g}), where level is "
    "the scene's mean positive amplitude, clipped to its 99th percentile",
    "optical": "8-bit values as they are; deeper ones times 255 over the scene's 99th percentile, at most 255",
    "peak": "values times 255 over the band's maximum in the scene",
}


class _Plan(NamedTuple):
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


def _box_difference(graph: DetectorGraph, inputs: tuple[Tensor, ...], actual: list[np.ndarray]) -> float:
    """Compare with mmdet's own prediction. One box in twenty may differ: rounding decides a tie in NMS."""
    (images,), (boxes, scores, labels, index, peak) = inputs, actual
    meta = {"img_shape": images.shape[2:], "ori_shape": images.shape[2:], "scale_factor": (1.0, 1.0)}
    samples = graph.model.test_step(
        {"inputs": list(images), "data_samples": [DetDataSample(metainfo=meta) for _ in images]}
    )
    side = max(images.shape[2:])
    ours = torch.from_numpy(np.column_stack([boxes / side, scores, labels, index]))
    theirs = torch.cat(
        [
            torch.column_stack([found.bboxes / side, found.scores, found.labels, torch.full((len(found),), number)])
            for number, found in enumerate(sample.pred_instances for sample in samples)
        ]
    ).double()
    # A far row on each side stands for "no match".
    ours, theirs = (torch.cat([rows, torch.full((1, 7), -9.0)]) for rows in (ours, theirs))
    gaps = torch.cdist(ours, theirs, p=np.inf)
    unmatched = torch.cat([gaps.amin(0), gaps.amin(1)]).quantile(0.95, interpolation="nearest")
    return max(float(unmatched), _relative(graph(images)[-1], peak))


def _plan(model: Any) -> _Plan:
    def images(count: int, shape: tuple[int, int]) -> tuple[Tensor]:
        return _images(model, count, shape)

    if isinstance(model, BaseDespeckler):
        model.radiometric = True
        return _Plan(
            _Call(model, "despeckle"),
            {"intensity": _FREE_IMAGE, "looks": {0: "batch"}},
            {"despeckled": _FREE_IMAGE},
            lambda count, shape: (torch.from_numpy(_intensity(count, shape)), torch.linspace(1, 4, count)),
            lambda inputs, actual: _relative(model.despeckle(*inputs).sqrt(), np.sqrt(actual[0])),
        )
    if isinstance(model, PasteAnomalyDetector):
        return _Plan(
            _Call(model, "score"),
            {"image": _FREE_IMAGE},
            {"score": {0: "batch"}, "heat": {0: "batch", 1: "height", 2: "width"}},
            images,
            lambda inputs, actual: max(map(_relative, model.score(*inputs), actual)),
        )
    if not isinstance(model, BaseDetector):
        raise InputError(f"a {type(model).__name__} is not exported; name a detector, despeckler or anomaly model")
    lift_caps(model, 1.0)
    graph = DetectorGraph(model)
    outputs = {name: {0: "batch" if name == "peak" else "detections"} for name in graph.OUTPUTS}
    return _Plan(graph, {"image": _FREE_IMAGE}, outputs, images, lambda *both: _box_difference(graph, *both))


def _traced(plan: _Plan) -> bytes:
    """Use the tracing exporter, the one that every supported torch has."""
    chosen: dict[str, Any] = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    file: Any = io.BytesIO()
    with warnings.catch_warnings(), our_kernels():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            plan.graph.eval(),
            plan.sample(2, (150, 131)),
            file,
            input_names=list(plan.inputs),
            output_names=list(plan.outputs),
            dynamic_axes={**plan.inputs, **plan.outputs},
            opset_version=OPSET,
            **chosen,
        )
    return file.getvalue()


@torch.no_grad()
def export_onnx(
    checkpoint: str | Path, output: str | Path, *, config: str | Path | None = None, overwrite: bool = False
) -> float:
    """Write ``output`` only if it agrees with PyTorch at other batch and image sizes. Return the largest difference."""
    check_suffix(output, [".onnx"])
    check_output(output, overwrite, [find_checkpoint(checkpoint)])
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        # Left to itself, onnx would upgrade numpy, and break an older stack.
        fix = f"pip install onnx onnxruntime numpy=={np.__version__}"
        raise InputError(f"export needs {error.name}. Fix: {fix}") from error
    model = load_model(checkpoint, config).to(memory_format=torch.contiguous_format).requires_grad_(False)
    plan = _plan(model)
    exported = onnx.load_from_string(_traced(plan))
    scaling = "linear intensity, as it is"
    if not isinstance(model, BaseDespeckler):
        steps = [step for step in get_test_pipeline_cfg(model.cfg) if step["type"] == "ScaleSARRaster"]
        scaling = _SCALING[steps[0].get("method", "radar")] if steps else "8-bit BGR"
    onnx.helper.set_model_props(exported, {**description_of(model), "input_scaling": scaling})
    onnx.checker.check_model(exported)

    content = exported.SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    differences = []
    for inputs in (plan.sample(1, (192, 256)), plan.sample(3, (117, 170))):
        # A network that ignores the looks has no such input.
        feed = {port.name: each.numpy() for port, each in zip(session.get_inputs(), inputs)}
        differences.append(plan.difference(inputs, session.run(None, feed)))
    worst = float(np.max(differences))
    if not worst <= _TOLERANCE:
        raise InputError(
            f"{checkpoint}: ONNX Runtime differs from PyTorch by {worst:.2g}, so nothing was written; run it in PyTorch"
        )
    with whole_file(output) as draft:
        draft.write_bytes(content)
    return worst
