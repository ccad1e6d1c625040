from mmdet_sar.models.anomaly.density_head import GaussianDensityHead
from mmdet_sar.models.anomaly.detector import PasteAnomalyDetector
from mmdet_sar.models.anomaly.joint_head import JointAnomalyHead
from mmdet_sar.models.anomaly.local_head import LocalAnomalyHead

__all__ = ["GaussianDensityHead", "JointAnomalyHead", "LocalAnomalyHead", "PasteAnomalyDetector"]
