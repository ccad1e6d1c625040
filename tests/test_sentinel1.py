import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import write_raster
from products import HEIGHT, NAME, WIDTH, gain, noise, with_empty_pixels, write_product, zipped
from rasterio.windows import Window
from scipy.interpolate import RegularGridInterpolator
from test_detect import SHIPS, harbour

from mmdet_sar_core import Raster, calibrate, despeckle, detect
from mmdet_sar_core.files.journal import Journal
from mmdet_sar_core.geo.georeference import on_sphere
from mmdet_sar_core.rasters.calibration import Calibration

PIXELS = np.mgrid[:HEIGHT, :WIDTH]


@pytest.fixture(scope="module")
def bands():
    """Each polarisation has a ship that the other lacks, and a border of fill."""
    return {
        name: harbour(ships, seed=len(ships) + seed) * (PIXELS[1] >= 20)
        for seed, (name, ships) in enumerate({"VV": SHIPS[:2], "VH": SHIPS[1:]}.items())
    }


@pytest.mark.parametrize("form", ["zip", "SAFE", "manifest", "short names", "folder"])
def test_every_form_of_a_product_gives_each_ship_once_at_sea_level_with_its_time(form, bands, cli, tmp_path):
    root = write_product(tmp_path / "下载", bands, short_names=form == "short names", terrain=150)
    given = {"zip": zipped(root), "manifest": root / "manifest.safe", "folder": root.parent}.get(form, root)
    cli("detect", given, "-o", tmp_path / "ships.geojson", "--preview", tmp_path / "a.png")
    found = sorted(
        (each["properties"] for each in json.loads((tmp_path / "ships.geojson").read_text())["features"]),
        key=lambda each: each["bbox_x"],
    )
    assert len(found) == len(SHIPS)
    for ship, (x, y, length, _) in zip(found, sorted(SHIPS)):
        # In pixels of 10 m. The control points would put them 21 away.
        assert ((ship["longitude"] - 4) * 11132, ship["latitude"] * 11057) == pytest.approx((x - 0.5, y - 0.5), abs=2)
        assert (ship["product"], ship["time"][:17], ship["time"][-1]) == (NAME, "2024-05-01T17:40:", "Z")
        assert float(ship["time"][17:-1]) == pytest.approx(30 + 0.0015 * y, abs=0.006)
        assert ship["length_m"] == pytest.approx(10 * length, rel=0.1)


@pytest.mark.parametrize("old_noise", [False, True])
def test_calibration_follows_the_tables(old_noise, bands, cli, tmp_path):
    product = zipped(write_product(tmp_path, bands, old_noise=old_noise))
    squares = np.where(PIXELS[1] >= 20, np.square(list(bands.values()), dtype=float), np.nan)
    sigma0 = (squares - noise(*PIXELS, not old_noise)) / gain(*PIXELS) ** 2
    np.testing.assert_allclose(calibrate(product).transpose(2, 0, 1), sigma0, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(
        calibrate(product, to="beta0", keep_noise=True, bands="VH"), squares[1] / 474**2, rtol=1e-5
    )
    cli("calibrate", product, "-o", tmp_path / "a.tif", "--to", "gamma0", "--db")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.descriptions, file.units, len(file.gcps[0]), file.gcps[1]) == (
            ("Gamma0_VV", "Gamma0_VH"),
            ("dB", "dB"),
            9,
            "EPSG:4326",
        )
        above = ~(sigma0 < 1e-4)
        np.testing.assert_allclose(file.read()[above], 10 * np.log10(4 * sigma0[above]), atol=0.002)


def test_water_far_under_the_noise_keeps_its_mean(rng, tmp_path):
    truth = 2e-4
    numbers = np.sqrt((truth * gain(*PIXELS) ** 2 + noise(*PIXELS)) * rng.gamma(4.4, 1 / 4.4, PIXELS[0].shape))
    product, lines = write_product(tmp_path, {"VV": numbers.round().astype("u2")}), []
    calibrated, smooth = calibrate(product, report=lines.append), despeckle(product)
    assert (calibrated.mean(), smooth.mean()) == pytest.approx((truth, truth), rel=0.05)
    assert smooth.std() < calibrated.std() / 5
    assert "names VH, but has no pixels" in lines[1]


def test_what_is_wrong_with_a_product_is_named(bands, cli, tmp_path):
    def error(product, *command):
        return cli(*(command or ["calibrate"]), product, "-o", tmp_path / ("a.csv" if command else "a.tif"), status=1)

    assert "SLC product, and only GRD" in error(zipped(write_product(tmp_path / "slc", bands, "SLC")), "detect")
    root = write_product(tmp_path / "grd", bands)
    cut = zipped(root)
    cut.write_bytes(cut.read_bytes()[:-2000])
    assert "cut off" in error(cut)
    assert "cut off" in error(shutil.copy(cut, tmp_path / "slc"), "detect")
    for part in ("noise", "calibration"):
        next(root.glob(f"annotation/calibration/{part}-*vv*")).unlink()
        assert f"its {part} table for VV is missing" in error(root)
    assert "not a Sentinel-1 product" in error(next(root.glob("measurement/*")))
    assert not list(tmp_path.glob("a.*"))


def test_land_is_skipped_and_said_unless_it_is_to_be_searched(tmp_path):
    # The coast south of Rome runs through this scene, with the first ship at sea and the second far inland.
    place = dict(crs="EPSG:4326", transform=Affine(2.4e-4, 0, 12.3, 0, -1.8e-4, 41.71))
    scene = write_raster(tmp_path / "a.tif", harbour([(60, 350, 30, 30), (470, 40, 30, 100)]), **place)
    lines = []
    assert [ship["bbox"][0] < 100 for ship in detect(scene, report=lines.append)] == [True]
    assert 10 < int(lines[1].partition("Skipping ")[2].partition("%")[0]) < 60
    assert len(detect(scene, search_land=True)) == 2


@pytest.mark.parametrize("name", ["S1A_EW", "S1A_IW", "S1B_IW", "S1C_S4"])
def test_real_tables_place_and_calibrate_pixels(name, real_data, tmp_path):
    root = with_empty_pixels(next((real_data / "s1-safe").glob(f"{name}*")), tmp_path)
    window = Window(4000, 3000, 4000, 700)
    for path in (root / "measurement").iterdir():
        with rasterio.open(path, "r+") as file:
            file.write(np.full((1, 700, 4000), 300, "u2"), window=window)
    with Raster(root) as raster:
        ours = Calibration(raster, keep_noise=True).apply(raster.as_intensity(raster.read(window)), window)[0]
        noises = ours - Calibration(raster).apply(raster.as_intensity(raster.read(window)), window)[0]
        polarisation, place = raster.band_names[0].lower(), raster.georeference
    vectors = ElementTree.parse(next(root.glob(f"annotation/calibration/calibration-*-{polarisation}*"))).findall(
        ".//calibrationVector"
    )
    axes = [float(each.findtext("line")) for each in vectors], np.array(vectors[0].findtext("pixel").split(), float)
    table = RegularGridInterpolator(axes, np.array([each.findtext("sigmaNought").split() for each in vectors], float))
    np.testing.assert_allclose(
        ours[::50, ::50], (300 / table(tuple(np.mgrid[3000:3700:50, 4000:8000:50]))) ** 2, rtol=1e-5
    )
    # The noise floor of every mode lies between these.
    assert -38 < 10 * np.log10(np.median(noises)) < -20

    # The product's own points at sea were placed by the range-Doppler equations too, but from the nearest
    # polynomial of range, where the pixels follow the polynomials smoothly.
    at_sea = [point for point in place.gcps if abs(point.z) < 1]
    if at_sea:
        pixels = np.array([(point.col, point.row) for point in at_sea]) + 0.5
        apart = on_sphere(place.at_sea_level().to_lonlat(pixels)) - on_sphere(
            np.array([(point.x, point.y) for point in at_sea])
        )
        assert 6.371e6 * np.linalg.norm(apart, axis=1).max() < max(20, place.orbit.column_metres)


def test_an_interrupted_batch_tells_unpacked_products_apart(bands, tmp_path):
    first, second = (write_product(tmp_path / name, bands) for name in "ab")
    journal = Journal(tmp_path / "ships.csv", [])
    journal.keep(first, ["a ship"])
    assert (journal.recall(first), journal.recall(second)) == (["a ship"], None)
    next(first.glob("measurement/*")).write_bytes(b"another")
    assert journal.recall(first) is None
