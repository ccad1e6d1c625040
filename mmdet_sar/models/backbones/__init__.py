from mmdet_sar.models.backbones.mobilenet import SARMobileNetV2
from mmdet_sar.models.backbones.short_resnet import ShortResNet
from mmdet_sar.models.backbones.vgg import DeformableVGG

__all__ = ["DeformableVGG", "SARMobileNetV2", "ShortResNet"]
