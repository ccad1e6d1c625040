"""An exported model, run by ONNX Runtime on the CPU."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any, Sequence

import cv2
import numpy as np

from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.model_file import parse_description
from mmdet_sar_core.predictors.base import Predictor
from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.tiling.cores import available_cores, own_cores

# For fewer pixels, opening a second session takes longer than its cores save.
_WORTH_A_SESSION = 2**19
_JOBS_BY_OUTPUT = {"boxes": "detect", "despeckled": "despeckle", "heat": "anomaly"}


class OnnxPredictor(Predictor):
    def __init__(self, path: Path) -> None:
        self.path, self._sessions, self._opening = path, {}, threading.Lock()  # type: ignore[var-annotated]
        session = self._session(1)
        self._inputs, self._outputs = (
            [port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs())
        )
        description = parse_description(session.get_modelmeta().custom_metadata_map, path)
        if not description or self._outputs[0] not in (*_JOBS_BY_OUTPUT, "score"):
            raise InputError(f"{path}: does not say how to feed and read it; write it with `mmdet-sar export`")
        self.manifest = Manifest.of(
            next(_JOBS_BY_OUTPUT[name] for name in self._outputs if name in _JOBS_BY_OUTPUT), description
        )

    def _session(self, cores: int) -> Any:
        """Calls on one thread each share one session. Those with several cores share another, with all of them."""
        import onnxruntime

        threads = 1 if cores == 1 else available_cores()
        with self._opening:
            if threads not in self._sessions:
                onnxruntime.disable_telemetry_events()
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads, options.log_severity_level = threads, 4
                # Tiles differ in size, and a plan for each would keep its memory.
                options.enable_mem_pattern = False
                try:
                    # From bytes, so that the file cannot name others to be read.
                    model = self.path.read_bytes()
                    self._sessions[threads] = onnxruntime.InferenceSession(
                        model, options, providers=["CPUExecutionProvider"]
                    )
                except OSError:
                    raise
                except Exception as error:
                    cause = str(error).rpartition(" : ")[2].strip()
                    raise InputError(f"{self.path}: ONNX Runtime cannot open it ({cause}); export it again") from error
            return self._sessions[threads]

    def _resized(self, tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Do as the pipeline's ``Resize`` does."""
        width, height, keep_ratio = self.manifest.resize or (0, 0, False)
        if keep_ratio:
            sides = tiles[0].shape[:2]
            factor = min(max(width, height) / max(sides), min(width, height) / min(sides))
            height, width = (int(side * factor + 0.5) for side in sides)
        return [np.atleast_3d(cv2.resize(tile, (width, height))) for tile in tiles]

    def _padded(self, images: np.ndarray) -> np.ndarray:
        """Do as the pipeline's ``Pad`` does."""
        if not self.manifest.pad:
            return images
        (width, height, value), (count, rows, columns, bands) = self.manifest.pad, images.shape
        padded = np.full((count, max(height, rows), max(width, columns), bands), value, np.float32)
        padded[:, :rows, :columns] = images
        return padded

    def __call__(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        seen = self._resized(tiles) if self.manifest.resize and self.manifest.job == "detect" else tiles
        images = np.ascontiguousarray(self._padded(np.stack(seen)).transpose(0, 3, 1, 2), np.float32)
        feed = {self._inputs[0]: images, **{name: others[name] for name in self._inputs[1:]}}
        outputs = dict(
            zip(
                self._outputs, self._session(own_cores() if images[:, 0].size > _WORTH_A_SESSION else 1).run(None, feed)
            )
        )
        if seen is not tiles:
            shapes = (outputs.get(name) for name in ("corners", "sizes"))
            found = Boxes.of(outputs["boxes"], outputs["scores"], outputs["labels"], *shapes)
            found = found.moved((0, 0), np.divide(tiles[0].shape[1::-1], seen[0].shape[1::-1]))
            outputs.update(
                boxes=found.upright, **({"corners": found.corners, "sizes": found.sizes} if "sizes" in outputs else {})
            )
        return outputs
