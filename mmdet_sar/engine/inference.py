"""Make a trained model ready to run fast on a device."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from mmcv.cnn import ConvModule, fuse_conv_bn
from mmengine.device import get_device
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmdet_sar.engine.fast_training import in_precision, keep_freed_memory
from mmdet_sar.errors import InputError
from mmdet_sar.models import ShortResNet


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Take the named device, or by default a CUDA GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if get_device() == "cuda" else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"the device {name} cannot be used ({cause}); use --device cpu, or a GPU such as cuda:0"
        ) from error
    return device


def _fold_batch_norm(model: nn.Module) -> None:
    """mmcv's own function guesses from the order of layers, and is wrong for shared ones, so it gets only ours."""
    for module in list(model.modules()):
        if isinstance(module, ShortResNet):
            fuse_conv_bn(module)
        elif (
            isinstance(module, ConvModule)
            and type(module.conv) is nn.Conv2d
            and type(module.norm) is nn.BatchNorm2d
            and module.order[:2] == ("conv", "norm")
        ):
            module.conv, module.with_norm = fuse_conv_bn_eval(module.conv, module.norm), False
            setattr(module, module.norm_name, nn.Identity())


class _FusedConv(nn.Module):
    """A convolution and its ReLU as one oneDNN call, which saves a pass over the map."""

    def __init__(self, conv: nn.Conv2d, activation: nn.Module | None) -> None:
        super().__init__()
        self.conv = conv
        self.fused = (
            ("hardtanh", [0.0, 6.0]) if isinstance(activation, nn.ReLU6) else ("relu" if activation else "none", [])
        )

    def forward(self, x: Tensor) -> Tensor:
        conv, x = self.conv, x.contiguous(memory_format=torch.channels_last)
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        return torch.ops.mkldnn._convolution_pointwise(x, conv.weight, conv.bias, *geometry, *self.fused, "")


def _fuse_activations(model: nn.Module) -> None:
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_convolution_pointwise")):
        return
    modules: list[Any] = list(model.modules())
    for module in modules:
        if type(module) is ConvModule and type(module.conv) is nn.Conv2d and not module.with_norm:
            activation = module.activate if module.with_activation else None
            plain = module.order[0] == "conv" and not module.with_spectral_norm
            if plain and (activation is None or type(activation) in (nn.ReLU, nn.ReLU6)):
                module.conv, module.with_activation = _FusedConv(module.conv, activation), False


def for_inference(model: Any, device: torch.device) -> Any:
    """Change ``model`` in place; it can no longer be trained or saved."""
    model.eval().requires_grad_(False)
    _fold_batch_norm(model)
    model.to(device)
    for module in model.modules():
        # Not deformable layers, whose compiled kernels want their weights as they are.
        if isinstance(module, (nn.Conv2d, nn.ConvTranspose2d)):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Others' models may reach into their layers, or overflow float16.
    is_ours = type(getattr(model, "backbone", None)).__module__.startswith("mmdet_sar.")
    if device.type == "cpu":
        keep_freed_memory()
        if is_ours:
            _fuse_activations(model)
    elif device.type == "cuda" and is_ours:
        model.extract_feat = partial(in_precision, "cuda", torch.float16, model.extract_feat)
    return model
