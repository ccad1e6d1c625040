"""``--show-dir`` for rasters of any depth and number of bands."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import cv2
import numpy as np
from mmdet.engine import DetVisualizationHook
from mmdet.registry import HOOKS
from mmdet.structures import DetDataSample
from mmengine.runner import Runner
from torch import Tensor

from mmdet_sar.evaluation.detection_metric import SARDetMetric, scored_image
from mmdet_sar.evaluation.matching import match
from mmdet_sar_core.pictures.drawing import (
    GREEN,
    RED,
    YELLOW,
    draw_boxes,
    heat_overlay,
    save_picture,
    sheet,
    to_picture,
)


@HOOKS.register_module()
class SARVisualizationHook(DetVisualizationHook):
    """Draw on what the network saw: right detections green, false ones yellow, misses red.

    In a test, the IoU and the threshold are ``SARDetMetric``'s, unless ``score_thr`` is given.
    """

    def __init__(self, *args: Any, score_thr: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, score_thr=0.3 if score_thr is None else score_thr, **kwargs)
        self._follows_metric, self.iou_thr = score_thr is None, 0.5

    def before_test(self, runner: Runner) -> None:
        for metric in runner.test_loop.evaluator.metrics:
            if isinstance(metric, SARDetMetric) and self._follows_metric:
                self.score_thr, self.iou_thr = metric.score_thr, metric.iou_thr

    def after_test(self, runner: Runner) -> None:
        if self.draw and self.test_out_dir is not None:
            runner.logger.info(f"Pictures: {Path(runner.log_dir, self.test_out_dir)}")

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, outputs: Sequence[DetDataSample]
    ) -> None:
        step = runner.iter + batch_idx
        if self.draw and step % self.interval == 0:
            self._present("val_img", self._picture(data_batch["inputs"][0], outputs[0]), step)

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, outputs: Sequence[DetDataSample]
    ) -> None:
        if not self.draw:
            return
        for inputs, sample in zip(data_batch["inputs"], outputs):
            self._test_index += 1
            picture = self._picture(inputs, sample)
            if self.show or self.test_out_dir is None:
                self._present("test_img", picture, self._test_index)
            if self.test_out_dir is not None:
                save_picture(picture, Path(runner.log_dir, self.test_out_dir, f"{self._name(sample)}.png"))

    def _name(self, sample: DetDataSample) -> str:
        return Path(sample.img_path).stem

    def _present(self, name: str, picture: np.ndarray, step: int) -> None:
        if self.show:
            self._visualizer.show(picture, win_name=name, wait_time=self.wait_time)
        else:
            self._visualizer.add_image(name, picture, step)

    def _picture(self, inputs: Tensor, sample: DetDataSample) -> np.ndarray:
        height, width = sample.ori_shape[:2]
        across, down = sample.get("scale_factor", (1, 1))
        unpadded = inputs[:, : round(height * down), : round(width * across)]
        picture = cv2.resize(to_picture(unpadded.permute(1, 2, 0).cpu().numpy()), (width, height))
        image = scored_image(sample.to_dict())
        matches = match(image, self.iou_thr, self.score_thr)
        classes = (self._visualizer.dataset_meta or {}).get("classes", ())
        names = [f"{name if name.isascii() else index} " for index, name in enumerate(classes)]
        draw_boxes(picture, image.true_boxes[matches.missed], RED)
        boxes = image.boxes if image.corners is None else image.corners
        for chosen, colour in ((matches.wrong, YELLOW), (matches.right, GREEN)):
            captions = [
                f"{names[label] if len(names) > max(label, 1) else ''}{score:.2f}"
                for label, score in zip(image.labels[chosen], image.scores[chosen])
            ]
            # In a crowd, captions would hide the objects.
            draw_boxes(picture, boxes[chosen], colour, captions if len(captions) <= 20 else ())
        return picture


@HOOKS.register_module()
class DespeckleVisualizationHook(SARVisualizationHook):
    """Draw the noisy image, the result, the reference if there is one, and the ratio of noisy to result."""

    def _picture(self, inputs: Tensor, sample: DetDataSample) -> np.ndarray:
        images = [sample.noisy, sample.despeckled] + ([] if sample.get("clean") is None else [sample.clean])
        white = max(float(np.percentile(sample.despeckled, 98)), 1e-37)
        ratio = sample.noisy / np.maximum(sample.despeckled, 1e-37)
        panels = [np.sqrt(image / white) for image in images] + [np.sqrt(ratio) / 2]
        return sheet([np.dstack([(255 * panel.clip(0, 1)).astype(np.uint8)] * 3) for panel in panels], 4)


@HOOKS.register_module()
class AnomalyVisualizationHook(SARVisualizationHook):
    """Draw the image, and beside it the heat map over it, with any true outline in green."""

    def _name(self, sample: DetDataSample) -> str:
        # MVTec numbers the files of each kind from zero.
        return f"{Path(sample.img_path).parent.name}_{Path(sample.img_path).stem}"

    def _picture(self, inputs: Tensor, sample: DetDataSample) -> np.ndarray:
        picture = to_picture(inputs.permute(1, 2, 0).cpu().numpy())
        overlay = heat_overlay(picture, sample.heat, sample.threshold)
        if sample.get("mask") is not None:
            outlines = cv2.findContours(sample.mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(overlay, outlines, -1, GREEN)
        return sheet([picture, overlay], 2)
