from mmdet_sar.models.backbones import DeformableVGG, SARMobileNetV2
from mmdet_sar.models.heads import DenseRPNHead, VotingGFLHead
from mmdet_sar.models.layers import TransDeno
from mmdet_sar.models.necks import DFRCNNFusionNeck, TransDenoFPN, TransDenoNeck

__all__ = [
    "DFRCNNFusionNeck",
    "DeformableVGG",
    "DenseRPNHead",
    "SARMobileNetV2",
    "TransDeno",
    "TransDenoFPN",
    "TransDenoNeck",
    "VotingGFLHead",
]
