"""What the command line does, from Python."""

from mmdet_sar.apis.anomaly_fitting import fit_anomaly
from mmdet_sar.apis.anomaly_scoring import score_anomaly
from mmdet_sar.apis.batches import BatchError
from mmdet_sar.apis.despeckling import despeckle
from mmdet_sar.apis.detection import detect
from mmdet_sar.apis.explanation import explain
from mmdet_sar.apis.exporting import export_onnx
from mmdet_sar.apis.models import load_model, publish_weights
from mmdet_sar.apis.shipped import find_config, load_config
from mmdet_sar.apis.spectral_anomalies import rx
from mmdet_sar.io.shipped_configs import find_checkpoint, shipped_configs

__all__ = [
    "BatchError",
    "despeckle",
    "detect",
    "explain",
    "export_onnx",
    "find_checkpoint",
    "find_config",
    "fit_anomaly",
    "load_config",
    "load_model",
    "publish_weights",
    "rx",
    "score_anomaly",
    "shipped_configs",
]
