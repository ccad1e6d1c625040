"""A picture of where deformable layers have learned to sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import numpy as np
import torch
from mmcv.ops import DeformConv2dPack, DeformRoIPoolPack, ModulatedDeformConv2dPack
from mmdet.structures import DetDataSample
from torch import Tensor
from torch.nn.modules.utils import _pair

from mmdet_sar.pictures.recording import recording
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.pictures.drawing import new_figure, to_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_OBJECTS, _MOST_LAYERS = 5, 5
_CONVOLUTIONS = (DeformConv2dPack, ModulatedDeformConv2dPack)


def _kernel_points(conv: Any, offsets: Tensor, cell: float, centre: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the regular and the learned (x, y) of the kernel at ``centre``, in input pixels."""
    column, row = np.clip(centre // cell, 0, np.array(offsets.shape[:0:-1]) - 1).astype(int)
    steps = [(torch.arange(size) - (size - 1) / 2) * gap for size, gap in zip(conv.kernel_size, _pair(conv.dilation))]
    grid = torch.cartesian_prod(*steps)
    moved = grid + offsets[: 2 * len(grid), row, column].view(-1, 2)
    middle = (torch.tensor([column, row]) + 0.5) * cell
    return middle + grid.flip(1) * cell / _pair(conv.stride)[0], middle + moved.flip(1) * cell / _pair(conv.stride)[0]


def _bin_centres(pool: DeformRoIPoolPack, offsets: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
    grid = torch.cartesian_prod(*((torch.arange(size) + 0.5) / size for size in pool.output_size)).flip(1)
    moved = grid + pool.gamma * offsets.view(2, -1).T
    return box[:2] + grid * (box[2:] - box[:2]), box[:2] + moved * (box[2:] - box[:2])


@torch.no_grad()
def offset_figure(model: Any, run: Callable[[], DetDataSample]) -> Figure:
    """Call ``run`` and draw, around the surest detections, each deformable layer's regular and learned points."""
    layers = {name: m for name, m in model.named_modules() if isinstance(m, (*_CONVOLUTIONS, DeformRoIPoolPack))}
    layers = dict(list(layers.items())[-_MOST_LAYERS:])
    if not layers:
        raise InputError("the model has no deformable layer; use a DF-RCNN config")
    watched = [
        model.backbone,
        *layers.values(),
        *(getattr(m, "conv_offset", None) or m.offset_fc for m in layers.values()),
    ]
    with recording(watched) as seen:
        sample = run()

    found = sample.pred_instances
    scale = torch.tensor(sample.get("scale_factor", (1, 1))).repeat(2)
    boxes = found.bboxes[found.scores.argsort(descending=True)[:_MOST_OBJECTS]] * scale
    if not len(boxes):
        raise InputError(f"{sample.img_path}: the model finds nothing to draw around; choose another image")
    image = seen[model.backbone][0][0][0].permute(1, 2, 0).numpy()
    picture = to_picture(image - image.min())

    figure = new_figure(2.8 * len(boxes), 2.9 * len(layers))
    for row, (name, layer) in zip(figure.subplots(len(layers), len(boxes), squeeze=False), layers.items()):
        row[0].set_ylabel(name.replace(".", ".\n", 1), fontsize=8)
        for axes, box in zip(row, boxes):
            centre, reach = ((box[:2] + box[2:]) / 2).numpy(), float((box[2:] - box[:2]).max())
            if isinstance(layer, _CONVOLUTIONS):
                offsets = seen[layer.conv_offset][1][0]
                regular, learned = _kernel_points(layer, offsets, picture.shape[1] / offsets.shape[2], centre)
            else:
                rois = seen[layer][0][1][:, 1:]
                nearest = (rois - box).abs().sum(1).argmin()
                regular, learned = _bin_centres(layer, seen[layer.offset_fc][1][nearest], rois[nearest])
            axes.imshow(picture, extent=(0, picture.shape[1], picture.shape[0], 0))
            axes.plot(*regular.T.numpy(), "+", color="cyan", markersize=4)
            axes.plot(*learned.T.numpy(), ".", color="red", markersize=5)
            axes.set(
                xlim=(centre[0] - reach, centre[0] + reach),
                ylim=(centre[1] + reach, centre[1] - reach),
                xticks=[],
                yticks=[],
            )
    figure.suptitle("Regular (cyan) and learned (red) sampling points")
    return figure
