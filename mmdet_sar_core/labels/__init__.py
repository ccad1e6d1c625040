"""COCO, VOC, YOLO, DOTA, NWPU and GeoJSON labels, read into one form."""

from mmdet_sar_core.labels.classes import match_classes, read_class_file
from mmdet_sar_core.labels.coco import write_coco
from mmdet_sar_core.labels.model import Box, LabelledImage, Labels, Problem
from mmdet_sar_core.labels.reader import read_labels

__all__ = ["Box", "LabelledImage", "Labels", "Problem", "match_classes", "read_class_file", "read_labels", "write_coco"]
