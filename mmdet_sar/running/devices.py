"""Make a trained model ready to run fast on a device."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import torch
from mmcv.cnn import ConvModule, fuse_conv_bn
from mmdet.models.backbones import ResNet
from mmengine.device import get_device
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmdet_sar.models import SARMobileNetV2, ShortResNet
from mmdet_sar_core.errors import InputError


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
    """mmcv's own function guesses from the order of layers, and is wrong for shared ones, so it gets only ResNets."""
    for module in list(model.modules()):
        plain = type(module) is ResNet and not (module.conv_cfg or module.dcn or module.plugins)
        if plain or isinstance(module, ShortResNet):
            fuse_conv_bn(module)
        elif (
            isinstance(module, ConvModule)
            and type(module.conv) is nn.Conv2d
            and type(module.norm) is nn.BatchNorm2d
            and module.order[:2] == ("conv", "norm")
        ):
            module.conv, module.with_norm = fuse_conv_bn_eval(module.conv, module.norm), False
            setattr(module, module.norm_name, nn.Identity())


def to_channels_last(model: nn.Module) -> None:
    for module in model.modules():
        # Only torch's own layers. Deformable and weight-standardised ones want their weights as they are.
        if type(module) in (nn.Conv2d, nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def for_inference(model: Any, device: torch.device) -> Any:
    """Change ``model`` in place; it can no longer be trained or saved."""
    model.eval().requires_grad_(False)
    _fold_batch_norm(model)
    model.to(device)
    to_channels_last(model)
    # Its ReLU6 bounds every layer's input. Others might overflow float16, as DF-RCNN's response norm does.
    if device.type == "cuda" and type(getattr(model, "backbone", None)) is SARMobileNetV2:
        model.backbone.forward = partial(in_precision, "cuda", torch.float16, model.backbone.forward)
    return model


def cpu_has_bf16() -> bool:
    """Without these instructions torch emulates bfloat16, far slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def in_precision(device: str, dtype: torch.dtype, forward: Callable[..., Any], *args: Any) -> tuple[Tensor, ...]:
    with torch.autocast(device, dtype):
        return tuple(x.float() for x in forward(*args))
