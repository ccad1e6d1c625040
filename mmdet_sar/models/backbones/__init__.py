from mmdet_sar.models.backbones.mobilenet import SARMobileNetV2

__all__ = ["SARMobileNetV2"]
