from mmdet_sar.engine.calibration import AnomalyCalibrationHook
from mmdet_sar.engine.fast_training import FastCPUTrainingHook
from mmdet_sar.engine.muon import MuonAdamW
from mmdet_sar.engine.scene_loop import SceneTestLoop
from mmdet_sar.engine.validation import ValidatedThresholdHook, ValidateStartHook
from mmdet_sar.engine.visualization import AnomalyVisualizationHook, DespeckleVisualizationHook, SARVisualizationHook

__all__ = [
    "AnomalyCalibrationHook",
    "AnomalyVisualizationHook",
    "DespeckleVisualizationHook",
    "FastCPUTrainingHook",
    "MuonAdamW",
    "SARVisualizationHook",
    "SceneTestLoop",
    "ValidateStartHook",
    "ValidatedThresholdHook",
]
