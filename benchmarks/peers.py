"""What people use now. Each function sets up, untimed, and returns the work to time."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import rasterio
import torch

from mmdet_sar import apis


def _intensity():
    with rasterio.open("scene.tif") as file:
        return np.square(file.read(1), dtype=np.float32)


def sahi_boxes(picture):
    """Return a function that gives corners and scores: SAHI with the `ships` weights, at 512 and its usual overlap."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    cfg = apis.load_config("denodet_ships")
    # SAHI insists on mmdet's own loader, which leaves the scale factor unset.
    cfg.test_dataloader.dataset.pipeline[:1] = [dict(type="LoadImageFromFile"), dict(type="Resize", scale_factor=1.0)]
    with tempfile.TemporaryDirectory() as folder:
        cfg.dump(f"{folder}/config.py")
        files = dict(model_path=apis.find_checkpoint("ships"), config_path=f"{folder}/config.py", device="cpu")
        model = AutoDetectionModel.from_pretrained("mmdet", confidence_threshold=cfg.test_evaluator.score_thr, **files)
    colour = np.dstack([picture] * 3)

    def run():
        # Its extra pass over the whole image is off: unshrunk, that would take minutes and many gigabytes.
        slicing = dict(slice_height=512, slice_width=512, perform_standard_pred=False, verbose=0)
        found = get_sliced_prediction(colour, model, **slicing).object_prediction_list
        return np.reshape([each.bbox.to_xyxy() for each in found], (-1, 4)), np.array([x.score.value for x in found])

    return run


def sahi():
    return sahi_boxes((np.sqrt(_intensity()) / 4).clip(0, 255).astype(np.uint8))


def mmdet_inferencer():
    from mmdet.apis import DetInferencer

    model = DetInferencer(apis.find_config("denodet_ships"), apis.find_checkpoint("ships"), "cpu", show_progress=False)
    paths = [str(path) for path in Path("simulated-ships/images").iterdir()]
    return lambda: model(paths, no_save_vis=True)


def bm3d():
    import bm3d

    logs = np.log(_intensity())
    return lambda: np.exp(bm3d.bm3d(logs / 20, 0.5 / 20) * 20)


def scipy_lee():
    from scipy.ndimage import uniform_filter

    image = _intensity()

    def run():
        mean = uniform_filter(image, 7)
        variance = uniform_filter(image * image, 7) - mean * mean
        return mean + np.clip(1 - mean * mean / 4 / np.maximum(variance, 1e-12), 0, 1) * (image - mean)

    return run


def padim():
    from anomalib.models.image.padim.torch_model import PadimModel

    def batches(part):
        paths = sorted(Path("scene-anomaly", part, "good").iterdir())
        for start in range(0, len(paths), 8):
            pixels = np.stack([cv2.imread(str(path)) for path in paths[start : start + 8]])
            yield (torch.from_numpy(pixels).permute(0, 3, 1, 2) - 115.0) / 58

    model = PadimModel(backbone="resnet18", layers=["layer1", "layer2", "layer3"], pre_trained=False).train()
    with torch.no_grad():
        for batch in batches("train"):
            model(batch)
    model.fit()
    model.eval()
    return torch.no_grad()(lambda: [model(batch).pred_score for batch in batches("test")])


def xarray_sentinel():
    """It goes by strips, since the whole table in float64 would not fit the memory."""
    from xarray_sentinel import calibrate_intensity, open_sentinel1_dataset

    def run():
        numbers = open_sentinel1_dataset("product.SAFE", group="IW/VV").measurement
        table = open_sentinel1_dataset("product.SAFE", group="IW/VV/calibration").sigmaNought
        height, width = numbers.shape
        with rasterio.open("theirs.tif", "w", "GTiff", width, height, 1, dtype="float32", tiled=True) as file:
            for top in range(0, height, 1024):
                values = calibrate_intensity(numbers[top : top + 1024], table).values
                file.write(values[None], window=((top, top + len(values)), (0, width)))

    return run


def spectral_rx(window=None):
    import spectral

    return lambda: spectral.rx(np.load("cube.npy"), window=window)
