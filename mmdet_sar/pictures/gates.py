"""A picture of what TransDeno has learned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable

import torch
from torch import Tensor, nn

from mmdet_sar.models import TransDeno
from mmdet_sar.ops import dct2
from mmdet_sar.pictures.recording import recording
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.pictures.drawing import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 6


@torch.no_grad()
def gate_figure(model: nn.Module, run: Callable[[], object]) -> Figure:
    """Call ``run`` and draw, for each TransDeno of ``model``, its gate and the features before and after."""
    names = {module: name for name, module in model.named_modules() if isinstance(module, TransDeno)}
    if not names:
        raise InputError("the model has no TransDeno; use a config with TransDenoFPN, TransDenoNeck or the plugin")
    shown = list(names)[:_MOST_ROWS]
    with recording(shown) as seen:
        run()

    figure = new_figure(15, 3.1 * len(shown))
    for row, module in zip(figure.subplots(len(shown), 4, squeeze=False), shown):
        before, after = seen[module][0][0][:1].float(), seen[module][1][:1].float()
        gate = module.gate(dct2(before) if module.dct else before)[0, 0]
        strength = [x[0].square().mean(0).sqrt() for x in (before, after, after - before)]
        shared = {"vmin": float(min(x.min() for x in strength[:2])), "vmax": float(max(x.max() for x in strength[:2]))}
        blend = "" if module.blend is None else f", blend {float(module.blend):.2f}"
        panels: list[tuple[Tensor, str, dict]] = [
            (gate, f"{names[module]}\ngate g{blend}", {"cmap": "viridis"}),
            (strength[0], "before (RMS of channels)", {"cmap": "magma", **shared}),
            (strength[1], "after", {"cmap": "magma", **shared}),
            (strength[2], "change", {"cmap": "magma"}),
        ]
        for axes, (values, title, style) in zip(row, panels):
            figure.colorbar(axes.imshow(values.cpu().numpy(), **style), ax=axes, shrink=0.8)
            axes.set_title(title, fontsize=10)
        if module.dct:
            row[0].set(xlabel="horizontal frequency", ylabel="vertical frequency")
    return figure
