from mmdet_sar.models.backbones import SARMobileNetV2
from mmdet_sar.models.heads import VotingGFLHead
from mmdet_sar.models.layers import TransDeno
from mmdet_sar.models.necks import TransDenoFPN, TransDenoNeck

__all__ = ["SARMobileNetV2", "TransDeno", "TransDenoFPN", "TransDenoNeck", "VotingGFLHead"]
