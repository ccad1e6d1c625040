from mmdet_sar.models.heads.anchor_assigner import BalancedIoUAssigner
from mmdet_sar.models.heads.dense_rpn import DenseRPNHead
from mmdet_sar.models.heads.dynamic_gfl import DynamicGFLHead
from mmdet_sar.models.heads.oriented import OrientedSARHead
from mmdet_sar.models.heads.voting_gfl import VotingGFLHead

__all__ = ["BalancedIoUAssigner", "DenseRPNHead", "DynamicGFLHead", "OrientedSARHead", "VotingGFLHead"]
