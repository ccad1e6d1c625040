"""The self-supervised task: tell normal scenes from the same scenes with something pasted in."""

from __future__ import annotations

from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.objects import draw_object, read_objects
from mmdet_sar.datasets.transforms.randomness import random_crop, worker_rng
from mmdet_sar.datasets.transforms.scatterers import add_scatterers, draw_scatterers, grain_of, is_speckled
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.resizing import resized
from mmdet_sar_core.simulation.draws import log_uniform


@TRANSFORMS.register_module()
class RandomSceneCrop(BaseTransform):
    """Cut a square of ``size``, zoomed within ``zoom``, turned and mirrored. Speckle keeps its size.

    Args:
        busiest_of: Half of the time, take the most detailed of this many squares from the latest images. False alarms
            come from the few built-up places, and plain ground teaches nothing about those.
    """

    def __init__(self, size: int, zoom: tuple[float, float] = (1, 1), busiest_of: int = 1) -> None:
        self.size, self.zoom = size, zoom
        self._latest: deque[np.ndarray] = deque(maxlen=busiest_of)

    def _crop(self, rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
        zoom = log_uniform(rng, *self.zoom) if rng.random() < 0.5 and not is_speckled(image) else 1
        return random_crop(rng, image, self.size, zoom)

    def transform(self, results: dict) -> dict:
        rng = worker_rng()
        self._latest.append(results["img"])
        images = list(self._latest) if len(self._latest) > 1 and rng.random() < 0.5 else [results["img"]]
        results.pop("nodata", None)
        results["img"] = max((self._crop(rng, image) for image in images), key=_detail)
        return results


def _detail(image: np.ndarray) -> float:
    """The fourth power lets one roof outweigh a whole field's grain."""
    coarse = image[::3, ::3, 0].astype(np.float32)
    return float(np.square(np.square(np.diff(coarse))).mean())


def _jittered(rng: np.random.Generator, colours: np.ndarray, strength: float) -> np.ndarray:
    """Vary the saturation, contrast, brightness and tint of (H, W, C)."""
    saturation, contrast, brightness = np.exp(rng.normal(0, strength, 3) * (2, 1, 1))
    grey = colours.mean(2, keepdims=True)
    colours = grey + (colours - grey) * saturation
    colours = colours.mean() + (colours - colours.mean()) * contrast
    return (colours * brightness * np.exp(rng.normal(0, strength / 5, colours.shape[2]))).astype(np.float32)


def _turned(rng: np.random.Generator, cutout: np.ndarray, length: float) -> np.ndarray:
    """Resize RGBA to about ``length``, turn it to any angle, and leave room for a shadow."""
    scale = length / max(cutout.shape[:2]) * np.exp(rng.normal(0, 0.12, 2))
    width, height = np.maximum(np.round(cutout.shape[1::-1] * scale), 3).astype(int).tolist()
    # Premultiplied, or the colour of transparent pixels would seep in.
    weighted = resized(np.dstack([cutout[..., :3] * cutout[..., 3:] / 255, cutout[..., 3] / 255]), width, height)
    side = int(np.hypot(width, height)) + 8
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
    matrix[:, 2] += ((side - width) / 2, (side - height) / 2)
    return cv2.warpAffine(weighted, matrix, (side, side))[:, :: rng.choice([-1, 1])]


def _somewhere(rng: np.random.Generator, side: int, shape: tuple[int, ...]) -> tuple[tuple, tuple]:
    """Place a square, up to a quarter of it outside. Return what it covers of the image, and that part of itself."""
    starts = [int(rng.integers(-side // 4, max(size - 3 * side // 4, 1 - side // 4) + 1)) for size in shape]
    area = tuple(slice(max(start, 0), min(start + side, size)) for start, size in zip(starts, shape))
    return area, tuple(slice(part.start - start, part.stop - start) for part, start in zip(area, starts))


@TRANSFORMS.register_module()
class PasteAnomalies(BaseTransform):
    """Paste turned and colour-jittered objects into ``img``, after ``ScaleSARRaster``. Adds ``mask``.

    The ``points`` that it adds mark the scatterers among them.

    Args:
        objects: A folder of cut-outs with transparent backgrounds. Without it objects are drawn.
        drawn: With a folder, the share of the objects that are drawn all the same.
        prob: Share of the images that get objects.
        most: Most objects in an image.
        length: Least and greatest length of an object, in pixels.
        disguise: Vary the edges, shadows and contrast, and also paste normal ground that is not marked,
            so that signs of pasting do not give the answer away.
        scatterers: In a speckled image, the share of the drawn objects that are a few bright scatterers.
            With any share, the others only brighten or darken its speckle.
        cut_paste: Paste a rectangle of the image itself instead, as CutPaste does (Li et al. 2021).
    """

    def __init__(
        self,
        objects: str | None = None,
        drawn: float = 0,
        prob: float = 0.5,
        most: int = 1,
        length: tuple[float, float] = (16, 72),
        disguise: bool = False,
        cut_paste: bool = False,
        scatterers: float = 0,
    ) -> None:
        self.objects = read_objects(Path(objects)) if objects else []
        self.drawn, self.prob, self.most, self.length = drawn, prob, most, length
        self.disguise, self.cut_paste, self.scatterers = disguise, cut_paste, scatterers
        self._grounds: deque[np.ndarray] = deque(maxlen=32)

    def transform(self, results: dict) -> dict:
        rng, scene = worker_rng(), results["img"]
        self._grounds.append(scene)
        image, mask = scene.copy(), np.zeros(scene.shape[:2], np.float32)
        points = np.zeros_like(mask)
        speckled = self.scatterers > 0 and is_speckled(scene)
        for _ in range(rng.integers(3) if self.disguise and not speckled else 0):
            self._paste(rng, image, np.zeros_like(mask), draw_object(rng), decoy=True)
        for _ in range(rng.integers(1, self.most + 1) if rng.random() < self.prob else 0):
            if self.cut_paste:
                self._cut_and_paste(rng, image, mask)
            elif self.objects and rng.random() >= self.drawn:
                self._paste(rng, image, mask, self.objects[rng.integers(len(self.objects))], decoy=False)
            elif speckled:
                self._change_backscatter(rng, image, mask, points)
            else:
                self._paste(rng, image, mask, draw_object(rng), decoy=False)
        image = self._photographed(rng, image) if self.disguise else image
        results.update(img=image, mask=mask > 0.4, points=points > 0)
        return results

    def _change_backscatter(
        self, rng: np.random.Generator, image: np.ndarray, mask: np.ndarray, points: np.ndarray
    ) -> None:
        if rng.random() < self.scatterers:
            shape = draw_scatterers(rng, grain_of(image))
            area, inside = _somewhere(rng, len(shape), mask.shape)
            shown = add_scatterers(rng, image[area], shape[inside], float(np.quantile(image, 0.995)))
            points[area] += shown
        else:
            shape = _turned(rng, draw_object(rng), self._length(rng, mask))[..., 3]
            area, inside = _somewhere(rng, len(shape), mask.shape)
            shown, gain = shape[inside], log_uniform(rng, 2, 6) ** rng.choice([-1.0, 1.0])
            image[area] = np.minimum(image[area] * np.float32(gain) ** shown[..., None], 255)
        np.maximum(mask[area], shown, out=mask[area])

    def _length(self, rng: np.random.Generator, mask: np.ndarray) -> float:
        return min(log_uniform(rng, *self.length), 0.8 * min(mask.shape))

    def _paste(
        self, rng: np.random.Generator, image: np.ndarray, mask: np.ndarray, cutout: np.ndarray, decoy: bool
    ) -> None:
        turned = _turned(rng, cutout, self._length(rng, mask))
        if self.disguise:
            turned = cv2.GaussianBlur(turned, (0, 0), rng.uniform(0.1, 0.9))
        alpha = turned[..., 3:]
        colours = turned[..., :3] / np.maximum(alpha, 1e-3)
        if image.shape[2] != 3:
            colours = colours.mean(2, keepdims=True).repeat(image.shape[2], 2)

        side = len(turned)
        area, inside = _somewhere(rng, side, mask.shape)
        ground = image[area]
        if decoy:
            colours = random_crop(rng, self._grounds[rng.integers(len(self._grounds))], side)
            colours = colours + rng.uniform(0.8, 1) * (ground.mean((0, 1)) - colours.mean((0, 1)))
        else:
            colours = _jittered(rng, colours, 0.2)
        if self.disguise and not decoy:
            own = (colours * alpha).sum((0, 1)) / max(alpha.sum(), 1e-3)
            colours = colours + max(rng.uniform(-0.4, 0.7), 0) * (ground.mean((0, 1)) - own)
        if self.disguise and rng.random() < (0.15 if decoy else 0.5):
            ground *= 1 - rng.uniform(0.2, 0.7) * np.roll(alpha, rng.integers(-4, 5, 2), (0, 1))[inside]
        if self.disguise and rng.random() < 0.5:
            alpha = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.3, 1.3))[..., None]
        ground += alpha[inside] * (colours[inside].clip(0, 255) - ground)
        np.maximum(mask[area], alpha[inside][..., 0], out=mask[area])

    @staticmethod
    def _cut_and_paste(rng: np.random.Generator, image: np.ndarray, mask: np.ndarray) -> None:
        share, ratio = rng.uniform(0.02, 0.15), log_uniform(rng, 0.3, 3.3)
        height, width = np.maximum(np.sqrt([share * ratio, share / ratio]) * mask.shape, 1).astype(int)
        tops, lefts = rng.integers(mask.shape[0] - height + 1, size=2), rng.integers(mask.shape[1] - width + 1, size=2)
        source, target = (np.s_[top : top + height, left : left + width] for top, left in zip(tops, lefts))
        image[target], mask[target] = _jittered(rng, image[source], 0.06).clip(0, 255), 1

    @staticmethod
    def _photographed(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
        """Give objects and ground one exposure and one set of compression marks."""
        image = _jittered(rng, image, 0.08).clip(0, 255)
        if image.shape[2] in (1, 3) and rng.random() < 0.6:
            encoded = cv2.imencode(
                ".jpg", image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))]
            )
            return np.asarray(cv2.imdecode(encoded[1], cv2.IMREAD_UNCHANGED), np.float32).reshape(image.shape)
        return image


@TRANSFORMS.register_module()
class PackAnomalyInputs(BaseTransform):
    """Hand on (C, H, W) ``inputs``, whether the image is ``anomalous``, and its ``masks`` where they are known.

    Pasted scatterers are 2 in those.
    """

    def transform(self, results: dict) -> dict:
        image, mask, nodata = results["img"], results.get("mask"), results.get("nodata")
        anomalous = bool(results.get("anomalous") or (mask is not None and mask.any()))
        if results.get("mask_path"):
            with Raster(results["mask_path"]) as raster:
                mask = raster.read().filled(0).any(0)
            if mask.shape != image.shape[:2]:
                raise InputError(f"{results['mask_path']}: differs in size from {results['img_path']}; redraw it")
        elif not anomalous:
            mask = np.zeros(image.shape[:2], bool)
        if mask is not None and "points" in results:
            mask = mask.astype(np.uint8) + results["points"]
        return {
            "inputs": torch.from_numpy(np.ascontiguousarray(image, np.float32)).permute(2, 0, 1),
            "anomalous": anomalous,
            "img_path": results.get("img_path", ""),
            **({"nodata": torch.from_numpy(nodata)} if nodata is not None and nodata.shape == image.shape[:2] else {}),
            **({} if mask is None else {"masks": torch.from_numpy(mask)}),
        }
