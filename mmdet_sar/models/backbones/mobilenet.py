"""A light backbone for any number of bands."""

from __future__ import annotations

import re
from typing import Any

from mmdet.models.backbones import MobileNetV2
from mmdet.registry import MODELS
from torch import nn


@MODELS.register_module()
class SARMobileNetV2(MobileNetV2):
    """mmdet's MobileNetV2 with ``in_channels``, timm's weights, and no layer past the last output."""

    def __init__(self, in_channels: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv1.conv = nn.Conv2d(in_channels, self.conv1.out_channels, 3, stride=2, padding=1, bias=False)
        while len(self.layers) > max(self.out_indices) + 1:
            delattr(self, self.layers.pop())
        # mmdet freezes only in train(), by when DDP already waits for these gradients.
        self._freeze_stages()

    @staticmethod
    def rename_pretrained_key(key: str) -> str:
        """Translate a key of timm's ``mobilenetv2_100``; other keys pass unchanged."""
        block = re.fullmatch(r"blocks\.(\d+)\.(\d+)\.(\w+)\.(\w+)", key)
        if block is None:
            return re.sub(r"^bn1\.", "conv1.bn.", re.sub(r"^conv_stem\.", "conv1.conv.", key))
        stage, index, layer, tensor = block.groups()
        parts = ["expand_conv", "depthwise_conv", "linear_conv"][stage == "0" :]
        convs = ["conv_dw", "conv_pw"] if stage == "0" else ["conv_pw", "conv_dw", "conv_pwl"]
        part = f"{parts[convs.index(layer)]}.conv" if layer in convs else f"{parts[int(layer[-1]) - 1]}.bn"
        return f"layer{int(stage) + 1}.{index}.{part}.{tensor}"
