"""What the command line does, from Python."""

from mmdet_sar.apis.anomaly_fitting import fit_anomaly
from mmdet_sar.apis.explanation import explain
from mmdet_sar.apis.exporting import export_onnx
from mmdet_sar.apis.finetuning import finetune
from mmdet_sar.running.configs import find_config, load_config
from mmdet_sar.running.models import load_model, publish_weights
from mmdet_sar_core.files.shipped import find_checkpoint, shipped_configs
from mmdet_sar_core.jobs.anomaly_scoring import score_anomaly
from mmdet_sar_core.jobs.batches import BatchError
from mmdet_sar_core.jobs.calibrating import calibrate
from mmdet_sar_core.jobs.despeckling import despeckle
from mmdet_sar_core.jobs.detection import detect
from mmdet_sar_core.jobs.spectral_anomalies import rx

__all__ = [
    "BatchError",
    "calibrate",
    "despeckle",
    "detect",
    "explain",
    "export_onnx",
    "find_checkpoint",
    "find_config",
    "finetune",
    "fit_anomaly",
    "load_config",
    "load_model",
    "publish_weights",
    "rx",
    "score_anomaly",
    "shipped_configs",
]
