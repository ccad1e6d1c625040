"""Tracing a plan, and proving that ONNX Runtime gives what PyTorch gives."""

from __future__ import annotations

import inspect
import io
import math
import warnings
from typing import Any

import numpy as np
import torch

from mmdet_sar.compat.kernels import our_kernels
from mmdet_sar.export.graphs import DetectorGraph
from mmdet_sar.export.plans import Plan, predicted_rows
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.tiling.cores import available_cores

OPSET = 17
TOLERANCE = 2e-3
_SAMPLES = ((1, (192, 256)), (3, (117, 170)))
_ENOUGH_BOXES = (5, 300)


def traced(plan: Plan) -> bytes:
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


def _difference(plan: Plan, content: bytes) -> float:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 3, available_cores()
    session = onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    differences = []
    for inputs in (plan.sample(*sample) for sample in _SAMPLES):
        # A network that ignores the looks has no such input.
        feed = {port.name: each.numpy() for port, each in zip(session.get_inputs(), inputs)}
        differences.append(plan.difference(inputs, session.run(None, feed)))
    return float(np.max(differences))


def _count_boxes(plan: Plan) -> int:
    return sum(len(predicted_rows(plan.graph.model, *plan.sample(*sample))) for sample in _SAMPLES)


def _lower_thresholds(plan: Plan) -> None:
    """Bisect every score threshold at once, until the samples give some boxes and not a flood of near ties."""
    stages = (getattr(module, "test_cfg", None) for module in plan.graph.modules())
    settings = [(cfg, cfg["score_thr"]) for cfg in stages if isinstance(cfg, dict) and "score_thr" in cfg]
    low, high = -20.0, 0.0
    for _ in range(24):
        middle = (low + high) / 2
        for cfg, usual in settings:
            cfg["score_thr"] = usual * math.exp(middle)
        count = _count_boxes(plan)
        if _ENOUGH_BOXES[0] <= count <= _ENOUGH_BOXES[1]:
            return
        low, high = (low, middle) if count < _ENOUGH_BOXES[0] else (middle, high)
    for cfg, usual in settings:
        cfg["score_thr"] = usual * math.exp(low)
    if not _count_boxes(plan):
        raise InputError("the model gives no box at any threshold, so its export cannot be checked; train it first")


def largest_difference(plan: Plan, content: bytes) -> float:
    """Compare at other batch and image sizes than were traced. It may change the model's thresholds."""
    differences = [_difference(plan, content)]
    if isinstance(plan.graph, DetectorGraph) and _count_boxes(plan) < _ENOUGH_BOXES[0]:
        # Two empty results would agree whatever the graph does, so a twin with lower thresholds is compared too.
        _lower_thresholds(plan)
        differences.append(_difference(plan, traced(plan)))
    return float(np.max(differences))
