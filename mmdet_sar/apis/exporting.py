"""Write a model as ONNX with standard operators, and prove that the file gives PyTorch's results."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

from mmdet_sar.export.checking import TOLERANCE, largest_difference, traced
from mmdet_sar.export.metadata import metadata_of
from mmdet_sar.export.plans import plan_for
from mmdet_sar.running.models import load_model
from mmdet_sar.running.predictors import PREDICTORS
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_output, check_suffix, whole_file
from mmdet_sar_core.files.shipped import find_checkpoint


@torch.no_grad()
def export_onnx(
    checkpoint: str | Path, output: str | Path, *, config: str | Path | None = None, overwrite: bool = False
) -> float:
    """Write ``output`` only if it agrees with PyTorch at other batch and image sizes. Return the largest difference."""
    check_suffix(output, [".onnx"])
    check_output(output, overwrite, [find_checkpoint(checkpoint)])
    try:
        import onnx
    except ImportError as error:
        # Left to itself, onnx would upgrade numpy, and break an older stack.
        raise InputError(f"export needs onnx. Fix: pip install onnx numpy=={np.__version__}") from error
    model = load_model(checkpoint, config).to(memory_format=torch.contiguous_format).requires_grad_(False)
    plan = plan_for(model)
    job = next(job for job, predictor in PREDICTORS.items() if isinstance(model, predictor.kind))
    exported = onnx.load_from_string(traced(plan))
    bands = exported.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    onnx.helper.set_model_props(exported, metadata_of(model, job, plan.outputs, bands))
    onnx.checker.check_model(exported)

    content = exported.SerializeToString()
    worst = largest_difference(plan, content)
    if not worst <= TOLERANCE:
        raise InputError(
            f"{checkpoint}: ONNX Runtime differs from PyTorch by {worst:.2g}, so nothing was written; run it in PyTorch"
        )
    with whole_file(output) as draft:
        draft.write_bytes(content)
    return worst
