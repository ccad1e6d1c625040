import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import sea, write_raster
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.windows import Window

from mmdet_sar.errors import InputError
from mmdet_sar_core.geo.georeference import LONLAT
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.writer import create_raster


def copy(source, target, window=None, **options):
    with Raster(source) as raster:
        values = raster.read(window)
        with create_raster(target, raster, values.dtype, window=window, **options) as write:
            write(values)
    return values


def test_it_keeps_what_the_source_knew(rng, tmp_path):
    values = -sea(rng, (2, 300, 400), 10).astype("f4")
    values[0, 25:30] = -99
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 6e6)}
    with rasterio.open(
        write_raster(tmp_path / "a.tif", values, tags={"orbit": "7"}, nodata=-99, **place), "r+"
    ) as file:
        file.descriptions = ("VV", "VH")
    copy(tmp_path / "a.tif", tmp_path / "b.tif", Window(10, 20, 300, 270), units="db")
    with rasterio.open(tmp_path / "b.tif") as file:
        assert (file.crs.to_epsg(), file.nodata, file.descriptions) == (32633, -99, ("VV", "VH"))
        assert file.transform == Affine(10, 0, 500100, 0, -10, 5999800)
        assert (file.tags()["orbit"], file.tags()["UNITS"]) == ("7", "db")
        assert file.profile["tiled"]
        assert file.profile["compress"] == "deflate"
        np.testing.assert_array_equal(file.read(), values[:, 20:290, 10:310])


def test_ground_control_points_and_the_zero_border_are_kept(rng, tmp_path):
    values = np.pad(sea(rng, (30, 30)).astype("u2"), 10)
    points = [GroundControlPoint(row, col, 10 + col / 100, 50 - row / 100) for row in (0, 50) for col in (0, 50)]
    write_raster(tmp_path / "a.tif", values, gcps=points, crs="EPSG:4326")
    written = copy(tmp_path / "a.tif", tmp_path / "b.tif", Window(4, 6, 40, 40))
    with rasterio.open(tmp_path / "b.tif") as file:
        assert [(p.row, p.col, p.x) for p in file.gcps[0]] == [(p.row - 6, p.col - 4, p.x) for p in points]
        assert file.gcps[1].to_epsg() == 4326
        np.testing.assert_array_equal(file.read(masked=True).mask, written.mask)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tif", "b.tif"]


def test_a_fourth_8_bit_band_stays_a_band(rng, tmp_path):
    values = rng.integers(0, 255, (20, 20, 4), np.uint8)
    copy(values, tmp_path / "b.tif")
    np.testing.assert_array_equal(Raster(tmp_path / "b.tif").read_amplitude(), values)


def test_it_never_replaces_its_input_and_others_only_when_asked(tmp_path):
    source, other = (
        write_raster(tmp_path / name, np.full((4, 4), value, "u1")) for name, value in (("a.tif", 1), ("b.tif", 2))
    )
    (tmp_path / "link.tif").symlink_to(source)
    for same in (source, tmp_path / "link.tif"):
        with pytest.raises(InputError, match="would replace the input"):
            copy(source, same, overwrite=True)
    with pytest.raises(InputError, match="b.tif: already exists.*--overwrite"):
        copy(source, other)
    copy(source, other, overwrite=True)
    assert Raster(other).read().max() == 1


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    old = write_raster(tmp_path / "b.tif", np.full((4, 4), 2, "u1"))
    with pytest.raises(KeyboardInterrupt), create_raster(old, Raster(np.ones((4, 4))), "f4", overwrite=True):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [old]
    assert Raster(old).read().max() == 2


def test_control_points_of_pixel_centres_band_tags_and_band_units_survive(rng, tmp_path):
    points = [GroundControlPoint(row, col, 10 + col / 100, 50 - row / 100) for row in (0, 50) for col in (0, 50)]
    source = write_raster(
        tmp_path / "a.tif", -sea(rng, (2, 50, 50), 10), tags={"AREA_OR_POINT": "Point"}, gcps=points, crs="EPSG:4326"
    )
    with rasterio.open(source, "r+") as file:
        file.units = ("dB", "decibels")
        file.update_tags(2, Polarization="VH", STATISTICS_MEAN="3")
    copy(source, tmp_path / "b.tif", units="db")
    with rasterio.open(source) as old, rasterio.open(tmp_path / "b.tif") as new:
        assert [(p.row, p.col) for p in new.gcps[0]] == [(p.row, p.col) for p in old.gcps[0]]
        assert (new.units, new.tags(2)) == (("dB", "decibels"), {"Polarization": "VH"})


def test_a_crs_that_tiff_cannot_hold_comes_along(rng, tmp_path):
    crs = CRS.from_proj4("+proj=ob_tran +o_proj=longlat +o_lat_p=39 +o_lon_p=0 +lon_0=18 +R=6371229")
    source = write_raster(tmp_path / "a.tif", sea(rng, (9, 9)).astype("u2"), crs=crs, transform=Affine.scale(0.1, -0.1))
    copy(source, tmp_path / "b.tif")
    with rasterio.open(source) as old, rasterio.open(tmp_path / "b.tif") as new:
        assert new.crs == old.crs is not None
    assert not list(tmp_path.glob(".*"))


def test_rpcs_locate_pixels_and_survive_in_a_window(rng, tmp_path):
    one, by_longitude, by_latitude = [1] + [0] * 19, [0, 1, 0, 0.01] + [0] * 16, [0, 0, -1] + [0] * 17
    rpcs = RPC(50, 100, 52, 0.01, one, by_latitude, 100, 100, 3, 0.02, one, by_longitude, 100, 100)
    source = write_raster(tmp_path / "a.tif", sea(rng, (200, 200)).astype("u2"), rpcs=rpcs)
    copy(source, tmp_path / "b.tif", Window(30, 40, 100, 100))
    with Raster(tmp_path / "b.tif") as raster:
        # RPCs count from the centre of the first pixel, and 50 m of height moves this one by half a pixel.
        pixel, place = np.array([[120.5, 10.5]]), raster.georeference
        np.testing.assert_allclose(place.to_lonlat(pixel), [(3.01, 52.005)], atol=1e-7)
        np.testing.assert_allclose(place.at_sea_level().to_lonlat(pixel), [(3.0101, 52.005)], atol=1e-7)
        np.testing.assert_allclose(place.to_pixels(np.array([(3.01, 52.005)]), LONLAT), pixel, atol=1e-3)
