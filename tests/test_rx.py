import json

import numpy as np
import pytest
import rasterio
import scipy.io
import shapely
import spectral
from helpers import write_raster
from sklearn.metrics import roc_auc_score

from mmdet_sar.apis import rx
from mmdet_sar.errors import InputError
from mmdet_sar_core.rasters import raster
from mmdet_sar_core.rasters.raster import Raster


@pytest.fixture
def cube(rng):
    return rng.normal(size=(55, 61, 8)) @ rng.normal(size=(8, 8)) * 30 + 5000


@pytest.mark.parametrize("window", [None, (3, 9)])
def test_scores_equal_spectral_pythons(cube, window, monkeypatch):
    strips = [rasterio.windows.Window(0, top, 61, 11) for top in range(0, 55, 11)]
    monkeypatch.setattr(Raster, "strips", lambda self: strips)
    monkeypatch.setattr(raster, "_SAMPLE_PIXELS", 0)
    np.testing.assert_allclose(rx(cube, window=window), spectral.rx(cube, window=window), rtol=1e-4)


@pytest.mark.parametrize("window", [None, (3, 9)])
def test_dead_constant_and_repeated_bands_change_nothing(cube, window):
    extra = [np.full(cube.shape[:2], value) for value in (0, 0.1, np.nan)] + [cube[..., 0] * 2]
    np.testing.assert_allclose(rx(np.dstack([cube, *extra]), window=window), rx(cube, window=window), rtol=1e-4)


def test_nodata_is_left_out_of_the_background_and_stays_nodata(cube, cli, tmp_path):
    holed = cube.copy()
    holed[:, :20] = -9999
    source = write_raster(tmp_path / "cube.img", holed.transpose(2, 0, 1), "ENVI", nodata=-9999)
    for options, inside in ((["--window", "3,9"], np.s_[:, 4:]), ([], np.s_[:, :])):
        cli("anomaly", "rx", source, "-o", tmp_path / "rx.tif", "--overwrite", *options)
        with rasterio.open(tmp_path / "rx.tif") as file:
            scores = file.read(1, masked=True)
        np.testing.assert_array_equal(scores.mask, holed[..., 0] == -9999)
        expected = spectral.rx(cube[:, 20:], window=(3, 9) if options else None)
        np.testing.assert_allclose(scores[:, 20:][inside], expected[inside], rtol=1e-4)


def test_a_window_too_small_for_the_bands_names_one_that_will_do(rng):
    with pytest.raises(InputError, match="--window 3,11"):
        rx(rng.random((30, 30, 50)), window=(3, 5))


def test_a_real_cube(real_data):
    path = real_data / "hyperspectral" / "hydice.mat"
    stored, scores = scipy.io.loadmat(path), rx(path)
    np.testing.assert_allclose(scores, spectral.rx(stored["data"].astype(float)), rtol=1e-4)
    assert roc_auc_score(stored["map"].ravel(), scores.ravel()) > 0.99


def test_too_few_pixels_for_the_bands_are_refused(rng):
    with pytest.raises(InputError, match="100 pixels are too few for 120 bands"):
        rx(rng.random((10, 10, 120)))


@pytest.mark.parametrize("shape", [(40, 50, 30), (30, 50, 60), (40, 40, 30)])
def test_the_values_tell_where_many_bands_lie(shape, rng):
    cube = rng.normal(size=shape) + rng.uniform(5, 20, shape[2])
    for laid_out in (cube, cube.transpose(2, 0, 1)) if shape[2] == 30 else (cube,):
        np.testing.assert_allclose(rx(laid_out), spectral.rx(cube), rtol=1e-4)
    with pytest.raises(InputError, match="first or last"):
        rx(rng.normal(size=(30, 100, 120)))


@pytest.mark.parametrize(("shape", "window"), [((20, 20, 8), None), ((150, 150, 30), None), ((30, 30, 8), (3, 9))])
def test_a_gaussian_cube_of_any_size_is_seldom_called_anomalous(shape, window, rng):
    lines = []
    for _ in range(40):
        rx(rng.normal(size=shape) + 100 * np.arange(shape[2]), window=window, report=lines.append)
    assert sum(line.endswith("anomalous") for line in lines) <= 6


def test_the_regions_and_the_picture_show_a_planted_spectrum(cube, cli, tmp_path):
    cube[30:32, 40:43, 2] += 600
    np.save(tmp_path / "cube.npy", cube)
    arguments = ("anomaly", "rx", tmp_path / "cube.npy", "--maps", tmp_path / "maps", "-o")
    assert ": anomalous" in cli(*arguments, tmp_path / "rx.tif")
    regions = json.loads((tmp_path / "maps/cube_regions.geojson").read_text())["features"]
    best = max(regions, key=lambda region: region["properties"]["score"])
    assert shapely.geometry.shape(best["geometry"]).bounds == (40, 30, 43, 32)
    assert (tmp_path / "maps/cube_overlay.png").exists()
    assert "--overwrite" in cli(*arguments, tmp_path / "other.tif", status=1)
    assert not (tmp_path / "other.tif").exists()
