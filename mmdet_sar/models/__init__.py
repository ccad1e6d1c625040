from mmdet_sar.models.anomaly import GaussianDensityHead, JointAnomalyHead, LocalAnomalyHead, PasteAnomalyDetector
from mmdet_sar.models.backbones import DeformableVGG, SARMobileNetV2, ShortResNet
from mmdet_sar.models.despecklers import D2SECNN, IDCNN, DespeckleUNet, LocalSpeckleFilter, LogSpeckleFilter
from mmdet_sar.models.heads import DenseRPNHead, DynamicGFLHead, OrientedSARHead, VotingGFLHead
from mmdet_sar.models.layers import TransDeno
from mmdet_sar.models.necks import DFRCNNFusionNeck, TransDenoFPN, TransDenoNeck

__all__ = [
    "D2SECNN",
    "DFRCNNFusionNeck",
    "DeformableVGG",
    "DenseRPNHead",
    "DespeckleUNet",
    "DynamicGFLHead",
    "GaussianDensityHead",
    "IDCNN",
    "JointAnomalyHead",
    "LocalAnomalyHead",
    "LocalSpeckleFilter",
    "LogSpeckleFilter",
    "OrientedSARHead",
    "PasteAnomalyDetector",
    "SARMobileNetV2",
    "ShortResNet",
    "TransDeno",
    "TransDenoFPN",
    "TransDenoNeck",
    "VotingGFLHead",
]
