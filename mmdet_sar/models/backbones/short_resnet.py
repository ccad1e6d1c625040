"""The front of ResNet-18."""

from mmdet.models.backbones.resnet import BasicBlock, ResNet
from mmdet.registry import MODELS


@MODELS.register_module()
class ShortResNet(ResNet):
    """``depth=12`` is ResNet-18 up to the first block of its third stage, and takes its weights."""

    arch_settings = {12: (BasicBlock, (2, 2, 1))}
