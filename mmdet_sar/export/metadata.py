"""What an ONNX file says of itself, which is enough to use it with nothing else."""

from __future__ import annotations

from typing import Any, Iterable

from mmdet_sar.running.models import description_of
from mmdet_sar_core.files.model_file import to_metadata
from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.rasters.scaling import RADAR_CEILING

_SCALING = {
    "radar": f"255 * log(1 + min(amplitude / level, {RADAR_CEILING:g})) / log({RADAR_CEILING + 1:g}), where level is "
    "the mean of the scene's positive amplitudes after clipping each to their 99th percentile; nodata is 0",
    "optical": "8-bit values as they are; deeper ones times 255 over the 99th percentile of the band's positive "
    "values in the scene, at most 255",
    "peak": "values times 255 over the band's maximum in the scene",
    None: "8-bit values as they are",
}
_BOXES = "boxes: x1, y1, x2, y2, in pixels of the input from its top left corner, after NMS; apply score_thr"
_ORIENTED = "; corners: four x, y pairs, a long side first; sizes: the object's own length and width in pixels"


def _band_order(manifest: Manifest, bands: int) -> str:
    if manifest.job == "despeckle" or bands == 1:
        return "one band"
    if manifest.scaling is None:
        return "BGR"
    return f"the file's bands {manifest.bands}" if manifest.bands else "as the file stores them: RGB for a picture"


def metadata_of(model: Any, job: str, outputs: Iterable[str], bands: int) -> dict[str, str]:
    description = description_of(model)
    manifest, card = Manifest.of(job, description), description.get("card", {})
    del description["model"]
    # Nothing that reads labels or adds speckle is left, since a user of the file has neither to do.
    steps = [step for step in description["pipeline"] if step["type"] not in ("LoadAnnotations", "LoadSAROutlines")]
    description["pipeline"] = [] if job == "despeckle" else steps
    scaling = "linear intensity, as it is" if job == "despeckle" else _SCALING[manifest.scaling]
    stated = {"job": job, "band_order": _band_order(manifest, bands), "input_scaling": scaling}
    if job == "detect":
        stated["box_format"] = _BOXES + (_ORIENTED if "corners" in outputs else "")
    facts = {"input_size": manifest.input_size, "pixel_m": card.get("pixel_m"), "terms": card.get("terms")}
    return {**to_metadata(**description, **stated, **facts), "input_scaling": scaling}
