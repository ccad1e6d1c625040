from mmdet_sar.engine.fast_training import FastCPUTrainingHook
from mmdet_sar.engine.visualization import SARVisualizationHook

__all__ = ["FastCPUTrainingHook", "SARVisualizationHook"]
