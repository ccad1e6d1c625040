"""Make a trained model ready to run fast on a device."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from mmcv.cnn import ConvModule, fuse_conv_bn
from mmdet.models.layers import InvertedResidual
from mmengine.device import get_device
from mmengine.utils import digit_version
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmdet_sar.engine.fast_training import in_precision, keep_freed_memory
from mmdet_sar.errors import InputError
from mmdet_sar.models import SARMobileNetV2, ShortResNet

_CACHED_VALUES = 2**21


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
    # The operator is private. In torch 2.1 it corrupts memory on some batches of tiny maps; 2.14 is known to be sound.
    tested = digit_version(torch.__version__) >= digit_version("2.14")
    if not (tested and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_convolution_pointwise")):
        return
    modules: list[Any] = list(model.modules())
    for module in modules:
        if type(module) is ConvModule and type(module.conv) is nn.Conv2d and not module.with_norm:
            activation = module.activate if module.with_activation else None
            plain = module.order[0] == "conv" and not module.with_spectral_norm
            if plain and (activation is None or type(activation) in (nn.ReLU, nn.ReLU6)):
                module.conv, module.with_activation = _FusedConv(module.conv, activation), False


class _InStrips(nn.Module):
    """A MobileNetV2 block run a few rows at a time, so that its wide middle stays in the CPU's cache."""

    def __init__(self, block: InvertedResidual) -> None:
        super().__init__()
        self.block, self.stride, self.channels = block, block.depthwise_conv.stride[0], block.depthwise_conv.in_channels

    def forward(self, x: Tensor) -> Tensor:
        (count, _, height, width), stride = x.shape, self.stride
        rows = 2 * max(_CACHED_VALUES // (2 * count * width * self.channels), 8)
        if height <= 2 * rows:
            return self.block(x)
        # The 3×3 kernel needs a row on each side; a whole stride above keeps the phase.
        strips = [
            self.block(x[:, :, max(top - stride, 0) : top + rows + 1])[:, :, min(top, 1) :][:, :, : rows // stride]
            for top in range(0, height, rows)
        ]
        return torch.cat(strips, 2)


def _run_in_strips(backbone: SARMobileNetV2) -> None:
    for stage in map(backbone.get_submodule, backbone.layers):
        for index, block in enumerate(stage):
            stage[index] = _InStrips(block)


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
    backbone = getattr(model, "backbone", None)
    is_ours = type(backbone).__module__.startswith("mmdet_sar.")
    if device.type == "cpu":
        keep_freed_memory()
        if is_ours:
            _fuse_activations(model)
        if type(backbone) is SARMobileNetV2:
            _run_in_strips(backbone)
    elif device.type == "cuda" and is_ours:
        model.extract_feat = partial(in_precision, "cuda", torch.float16, model.extract_feat)
    return model
