"""The four jobs on simulated scenes, as one picture."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mmdet_sar.apis.anomaly_fitting import fit_anomaly
from mmdet_sar_core.jobs.anomaly_scoring import score_anomaly
from mmdet_sar_core.jobs.batches import Report
from mmdet_sar_core.jobs.despeckling import despeckle
from mmdet_sar_core.jobs.detection import detect
from mmdet_sar_core.jobs.detection_records import turned_of
from mmdet_sar_core.pictures.drawing import GREEN, draw_boxes, new_figure, read_picture, save_picture, to_picture
from mmdet_sar_core.rasters.scaling import compress
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.streets import draw_car, simulate_fields, simulate_street
from mmdet_sar_core.simulation.terrain import land

_SHAPE = (384, 384)


def _radar_picture(intensity: np.ndarray, level: float) -> np.ndarray:
    return to_picture(compress(np.sqrt(intensity / level))[..., None])


def _quiet(line: str) -> None:
    """The captions say all that there is to say."""


def showcase(folder: Path, report: Report = print) -> Path:
    """Run the shipped models, and fit a small anomaly model from scratch, with no download. Return the picture."""
    rng, panels = np.random.default_rng(4), []

    def show(picture: np.ndarray, caption: str) -> None:
        report(caption)
        panels.append((picture, caption))

    sea = simulate_scene(rng, _SHAPE, 14, coast=True)
    street, cars = simulate_street(rng, _SHAPE, 40)
    for model, image, picture, truth in (
        ("ships", np.sqrt(sea.intensity), _radar_picture(sea.intensity, 1), sea.boxes),
        ("vehicles", street, street.copy(), cars),
    ):
        found = detect(image, folder / f"{model}.csv", model=model, units="amplitude", report=_quiet)
        draw_boxes(picture, turned_of(found), GREEN)
        show(picture, f"detect: {len(found)} boxes for {len(truth)} {model}")

    noisy = land(rng, _SHAPE) * speckle(rng, _SHAPE, 1, 0.6)
    result = despeckle(noisy, units="intensity", report=_quiet)
    halves = np.where(np.arange(_SHAPE[1]) < _SHAPE[1] // 2, noisy, result)
    show(_radar_picture(halves, float(np.median(result))), "despeckle: one look, before and after")

    normal = [simulate_fields(rng, (128, 128)) for _ in range(60)]
    fitted = fit_anomaly(normal, folder / "fields.safetensors", config="paste_local_tiny", report=_quiet)
    field = simulate_fields(rng, _SHAPE)
    for centre in ((90, 270), (280, 120)):
        draw_car(rng, field, np.array(centre, float), rng.uniform(0, 360))
    (record,) = score_anomaly(field, fitted, maps=folder / "maps", report=_quiet)
    verdict = "anomalous" if record["anomalous"] else "normal"
    show(read_picture(folder / "maps" / "array_0_overlay.png"), f"anomaly: two cars in fields, {verdict}")

    figure = new_figure(14, 3.8)
    for axes, (picture, caption) in zip(figure.subplots(1, len(panels)), panels):
        axes.imshow(picture)
        axes.set_title(caption)
        axes.axis("off")
    save_picture(figure, folder / "demo.png")
    return folder / "demo.png"
