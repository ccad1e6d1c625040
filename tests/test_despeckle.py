import importlib.util
from functools import partial

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import last_scores, run_tool, write_raster
from ratio_image import simulated_like

from mmdet_sar import apis
from mmdet_sar.datasets import LoadSARRaster, ScaleSARRaster
from mmdet_sar.datasets.transforms.despeckling import DespeckleSARRaster
from mmdet_sar_core.jobs import despecklers
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.terrain import land

despeckle = partial(apis.despeckle, report=str, units="intensity")
METHODS = ["unet", "d2se-cnn", "id-cnn", "lee", "kuan", "wavelet", "nlm"]
METHODS += ["bm3d"] if importlib.util.find_spec("bm3d") else []


@pytest.mark.parametrize(("looks", "blur"), [(1, 0), (2, 0), (4.4, 0), (30, 0), (1, 0.7), (4.4, 1)])
def test_flat_ground_keeps_its_mean_and_a_point_target_its_level(looks, blur, rng):
    noisy = speckle(rng, (160, 224), looks, blur)
    noisy[80, 40], noisy[30:33, 30:33] = 1000, 1000
    result = despeckle(noisy)
    flat = np.s_[:, 90:]
    assert result[flat].mean() == pytest.approx(noisy[flat].mean(), rel=0.01)
    assert result[flat].std() < noisy[flat].std() / 6
    assert np.abs(10 * np.log10(result[[80, 31], [40, 31]] / 1000)).max() < 0.5
    assert result[84:96, 32:48].mean() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_smooths_keeps_the_mean_and_is_proportional(method, rng):
    noisy = speckle(rng, (97, 91), 1)
    result = despeckle(noisy, looks=1, method=method)
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.02)
    assert result.std() < 0.4
    for gain in (1e-6, 1e6):
        scaled = despeckle(noisy * gain, looks=1, method=method)
        assert np.abs(scaled / gain / result - 1).mean() < 1e-3


def test_dark_water_beside_bright_land_keeps_its_level(rng):
    level = np.where(np.arange(192) < 96, 1e-3, 1).astype("f4")
    noisy = level * speckle(rng, (256, 192), 4.4, 0.7)
    result = despeckle(noisy)
    for part in (np.s_[:, 60:92], np.s_[:, 100:132]):
        assert result[part].mean() == pytest.approx(noisy[part].mean(), rel=0.02)


def test_every_unit_gives_the_same_backscatter_in_its_own_unit(rng):
    field = (rng.normal(size=(70, 90)) + 1j * rng.normal(size=(70, 90))) * np.sqrt(land(rng, (70, 90)))
    intensity = np.abs(field) ** 2
    expected = despeckle(intensity)
    for values, units, back in (
        (field, None, lambda x: x),
        (np.dstack([field.real, field.imag]), "complex", lambda x: x),
        (np.abs(field), "amplitude", np.square),
        (10 * np.log10(intensity), "db", lambda x: 10 ** (x / 10)),
    ):
        np.testing.assert_allclose(back(despeckle(values, units=units)), expected, rtol=5e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 33, 47), (33, 47, 2)])
def test_an_array_comes_back_in_its_shape(shape, rng):
    result = despeckle(rng.exponential(size=shape))
    assert (result.shape, result.dtype) == (shape, np.float32)
    assert (result > 0).all()


@pytest.mark.parametrize("method", ["unet", "lee"])
def test_tiles_leave_no_seam(method, rng, monkeypatch):
    noisy = land(rng, (330, 420)) * speckle(rng, (330, 420), 2)
    whole = despeckle(noisy, looks=2, method=method)
    monkeypatch.setattr(despecklers, "_TILE" if method == "unet" else "_LOCAL_TILE", 256)
    difference = np.abs(despeckle(noisy, looks=2, method=method) / whole - 1)
    assert max(difference.mean(axis).max() for axis in (0, 1)) < (0.015 if method == "unet" else 1e-4)


@pytest.mark.parametrize("method", ["unet", "lee"])
def test_a_file_keeps_its_place_bands_and_nodata_which_does_not_bleed(method, cli, rng, tmp_path):
    decibels = np.stack([10 * np.log10(speckle(rng, (150, 170), 4)) + level for level in (-10, -20)])
    decibels[:, :, :50] = decibels[0, 70:90, 100:120] = -99
    place = dict(crs="EPSG:32632", transform=Affine(10, 0, 5e5, 0, -10, 6e6), nodata=-99)
    source = write_raster(tmp_path / "场景 1.tif", decibels, **place)
    printed = cli("despeckle", source, "-o", tmp_path / "out.tif", "--method", method)
    assert "as db" in printed
    assert [float(x) for x in printed.split("looks: ")[1].split("\n")[0].split(",")] == pytest.approx([4, 4], rel=0.15)
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.crs, file.transform, file.nodata) == tuple(place.values())
        result = file.read(masked=True)
    np.testing.assert_array_equal(result.mask, decibels == -99)
    np.testing.assert_allclose(result[:, :, 50:52].mean((1, 2)), [-10, -20], atol=0.35)


def test_sentinel_1_keeps_its_control_points_and_its_border(real_data, tmp_path):
    source = real_data / "sar-geotiff" / "s1_grd_vv_gcps_uint16.tiff"
    with rasterio.open(source) as old, rasterio.open(apis.despeckle(source, tmp_path / "a.tif", method="lee")) as new:
        before, after = old.read(1).astype(float), new.read(1, masked=True)
        assert (len(new.gcps[0]), new.tags()["UNITS"]) == (210, "amplitude")
    assert 0.9 < after.mask.sum() / (before == 0).sum() <= 1
    assert np.square(after).mean() == pytest.approx(np.square(before[~after.mask]).mean(), rel=0.01)


def test_real_speckle_is_removed_and_nothing_else(real_data):
    lines = []
    apis.despeckle(real_data / "sar-geotiff" / "s1_vv_vh_db_nan.tif", method="lee", bands=[1], report=lines.append)
    assert float(lines[1].split()[-1]) == pytest.approx(4.4, abs=0.6)
    parts = np.load(real_data / "sar-real" / "slc_256.npy")
    ratio = np.square(parts).sum(2) / apis.despeckle(parts)
    # On ground of this texture a good filter's ratio lies under 1, so the right value comes from a simulation of it.
    noisy, truth, best = simulated_like(parts @ (1, 1j), np.random.default_rng(0))
    ours = apis.despeckle(noisy, units="intensity")
    assert np.square(ours**0.5 - truth**0.5).mean() < np.square(best**0.5 - truth**0.5).mean()
    assert (noisy / best).mean() < ratio.mean() == pytest.approx((noisy / ours).mean(), abs=0.025)
    assert (noisy / best).var() < ratio.var() == pytest.approx((noisy / ours).var(), abs=0.07)
    assert ratio.mean() > 0.89
    assert ratio.var() > 0.68
    # Structure would correlate pixels that speckle does not.
    assert abs(np.corrcoef(ratio[4:].ravel(), ratio[:-4].ravel())[0, 1]) < 0.03


# Learning radar may cost the U-Net 0.1 dB of its first stage's 25.99 and 29.32. BM3D has 24.44 and 28.91.
@pytest.mark.parametrize(
    ("name", "config", "looks", "least"),
    [
        ("despeckle", "despeckle_unet", 1, 25.89),
        ("despeckle", "despeckle_unet", 4.4, 29.22),
        ("d2se-cnn", "d2se_cnn_any_looks", 1, 25.6),
        ("d2se-cnn", "d2se_cnn_any_looks", 4.4, 28.92),
    ],
)
def test_the_shipped_models_reach_their_figures_on_set12(name, config, looks, least, real_data, tmp_path):
    cfg = apis.load_config(config)
    cfg.test_dataloader.dataset.variance = 1 / looks
    run_tool("test", cfg, tmp_path, name)
    assert last_scores(tmp_path)["despeckle/PSNR"] >= least


def test_the_shipped_model_reaches_its_figure_on_sentinel_1_references(real_data, tmp_path):
    cfg = apis.load_config("despeckle_unet_radar")
    cfg.test_dataloader = cfg.val_dataloader
    run_tool("test", cfg, tmp_path, "despeckle")
    assert last_scores(tmp_path)["despeckle/PSNR"] >= 26.89


def test_the_pipeline_step_takes_a_tinted_picture_as_one_band(rng):
    picture = (np.sqrt(speckle(rng, (64, 64), 2))[..., None] * (50, 51, 52)).astype("u1")
    results = DespeckleSARRaster()(LoadSARRaster()({"img": picture}))
    assert results["img"].std() < picture.std() / 4
    assert ScaleSARRaster(channels=1)(results)["img"].shape == (64, 64, 1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_the_mean_of_a_town(method, rng):
    noisy = land(rng, (120, 140)) * speckle(rng, (120, 140), 4.4, 0.7)
    noisy[rng.integers(120, size=12), rng.integers(140, size=12)] = 10 ** rng.uniform(2, 4.5, 12)
    assert abs(10 * np.log10(despeckle(noisy, method=method).mean() / noisy.mean())) < 0.1


@pytest.mark.parametrize("method", METHODS[:-2])
def test_every_method_keeps_the_mean_of_a_real_scene(method, real_data):
    with rasterio.open(real_data / "sar-geotiff" / "s1_vv_vh_db_nan.tif") as file:
        before = file.read(1)
    after = despeckle(before, method=method, units="db")
    assert abs(10 * np.log10(np.nanmean(10 ** (after / 10)) / np.nanmean(10 ** (before / 10)))) < 0.1


@pytest.mark.parametrize("clipped", [False, True])
def test_water_with_its_noise_subtracted_keeps_its_mean_and_is_no_nodata(clipped, rng):
    noisy = 0.01 * speckle(rng, (200, 200), 4.4) - np.float32(0.012 if clipped else 0.009)
    noisy = noisy.clip(0) if clipped else noisy
    result = despeckle(noisy)
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.02)
    assert result.std() < noisy.std() / 2


def test_a_picture_whose_fades_were_set_to_black_gets_smooth_water_and_sharp_land(rng):
    clean = np.full((256, 256), 60.0)
    clean[:, :90], clean[:, 150:154], clean[100:, 190:] = 20, 25, 80
    picture = (clean * np.sqrt(speckle(rng, clean.shape, 1))).round().clip(0, 255).astype("u1")
    picture[picture < 26] = 0
    result = despeckle(picture, looks=1, units="amplitude")
    assert np.sqrt(np.square(result - clean)[:, 100:].mean()) < 2.8
    assert result[:, :80].std() < 1.6
    assert np.square(result).mean() == pytest.approx(np.square(picture, dtype=float).mean(), rel=0.01)


def test_many_inputs_go_to_a_folder_in_db_with_a_preview(cli, rng, tmp_path):
    scenes = [
        write_raster(tmp_path / f"{name}.tif", (100 * np.sqrt(speckle(rng, (40, 600), 4))).astype("u2"))
        for name in "ab"
    ]
    printed = cli(
        "despeckle",
        *scenes,
        tmp_path / "c.tif",
        "-o",
        tmp_path / "out",
        "--db",
        "--preview",
        tmp_path / "a.png",
        "--method",
        "lee",
        status=1,
    )
    assert "1 of 3 inputs failed" in printed
    for scene in scenes:
        with Raster(tmp_path / "out" / scene.name) as raster:
            assert (raster.units, raster.read().mean()) == ("db", pytest.approx(40, abs=0.2))
    assert cv2.imread(str(tmp_path / "a.png")).shape[1] > 1500
