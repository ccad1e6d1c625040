from mmdet_sar.evaluation.anomaly_metric import SceneAnomalyMetric
from mmdet_sar.evaluation.despeckle_metric import DespeckleMetric
from mmdet_sar.evaluation.detection_metric import SARDetMetric

__all__ = ["DespeckleMetric", "SARDetMetric", "SceneAnomalyMetric"]
