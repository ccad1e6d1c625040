from mmdet_sar.evaluation.detection_metric import SARDetMetric

__all__ = ["SARDetMetric"]
