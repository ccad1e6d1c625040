"""Call each operator once, and report whose kernel answered."""

from __future__ import annotations

import mmcv.ops
import torch

from mmdet_sar.compat.kernels import kernel_in_use


def _call_each(device: str) -> list[str]:
    x, weight = torch.ones(1, 1, 3, 3, device=device), torch.ones(1, 1, 3, 3, device=device)
    offset, mask = torch.zeros(1, 18, 1, 1, device=device), torch.ones(1, 9, 1, 1, device=device)
    rois = torch.tensor([[0.0, 0, 0, 2, 2]], device=device)
    arguments = {
        "nms": (rois[:, 1:], rois[:, 4], 0.5),
        "roi_align": (x, rois, 2),
        "roi_pool": (x, rois, 2),
        "deform_conv2d": (x, offset, weight),
        "modulated_deform_conv2d": (x, offset, mask, weight),
        "deform_roi_pool": (x, rois, None, 2),
        "sigmoid_focal_loss": (x[0, 0], torch.zeros(3, dtype=torch.long, device=device)),
    }
    for name, values in arguments.items():
        getattr(mmcv.ops, name)(*values)
    return list(arguments)


def report() -> str:
    lines = []
    for device in ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]:
        lines.append(f"Kernels on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}:")
        lines += [f"  {name:24} {kernel_in_use(name, device)}" for name in _call_each(device)]
    return "\n".join(lines)
