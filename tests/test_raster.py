import cv2
import numpy as np
import pytest
import rasterio
import scipy.io
from helpers import sea, write_raster
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.windows import Window

from mmdet_sar.datasets import LoadSARRaster
from mmdet_sar.errors import InputError
from mmdet_sar_core.rasters.raster import Raster


def read(source, **options):
    with Raster(source, **options) as raster:
        return raster.read()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("kind", ["GTiff", "COG", "ENVI", "hdr", "npy", "mat"])
def test_values_bands_and_windows_survive(kind, dtype, rng, tmp_path):
    values = rng.integers(1, 255 if dtype == "uint8" else 30000, (5, 20, 31)).astype(dtype)
    path = tmp_path / {"npy": "场景.npy", "mat": "场景.mat"}.get(kind, "场景.dat")
    if kind == "npy":
        np.save(path, values.transpose(1, 2, 0))
    elif kind == "mat":
        scipy.io.savemat(path, {"cube": values.transpose(1, 2, 0), "map": np.zeros((20, 31))})
    else:
        write_raster(path, values, "ENVI" if kind == "hdr" else kind)
    with Raster(path.with_suffix(".hdr") if kind == "hdr" else path, bands=[4, 2]) as raster:
        block = raster.read(Window(3, 5, 11, 7))
    assert block.dtype == dtype
    assert not block.mask.any()
    np.testing.assert_array_equal(block.data, values[[3, 1], 5:12, 3:14])


def test_a_16_bit_png_keeps_its_depth(tmp_path):
    cv2.imwrite(str(tmp_path / "a.PNG"), np.uint16([[80, 200, 400, 3000]]))
    assert read(tmp_path / "a.PNG").tolist() == [[[80, 200, 400, 3000]]]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "palette"])
def test_grey_in_any_dress_reads_as_grey(mode, rng, tmp_path):
    grey = rng.integers(0, 256, (9, 12), np.uint8)
    picture = Image.fromarray(255 - grey if mode == "palette" else grey)
    if mode == "palette":
        picture.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    (picture if mode == "palette" else picture.convert(mode)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png").data, grey[None])


@pytest.mark.parametrize("kind", ["tag", "nan", "alpha", "zeros"])
def test_every_kind_of_nodata_becomes_the_mask(kind, rng, tmp_path):
    values = sea(rng, (40, 50))
    missing = np.arange(50) < np.arange(40)[:, None] // 6 + 1
    path = tmp_path / "a.tif"
    if kind == "tag":
        write_raster(path, np.where(missing, -99, values), nodata=-99)
    elif kind == "nan":
        write_raster(path, np.where(missing, np.nan, values))
    elif kind == "alpha":
        write_raster(path, np.uint16([values, ~missing * 65535]), alpha="yes")
    else:
        values[20, 30] = 0  # one dark sample, which is data
        write_raster(path, np.where(missing, 0, values).astype("u2"))
    np.testing.assert_array_equal(read(path).mask, missing[None])


def test_black_in_a_plain_picture_is_data():
    assert not read(np.pad(np.full((5, 5), 9, np.uint8), 20)).mask.any()


@given(st.integers(0, 29), st.integers(0, 29), st.integers(1, 11), st.integers(1, 11))
def test_a_window_has_the_mask_of_the_whole(left, top, width, height):
    values = (np.random.default_rng(0).random((40, 40)) > 0.8).astype("u2")
    with Raster(values) as raster:
        expected = raster.read().mask[:, top : top + height, left : left + width]
        np.testing.assert_array_equal(raster.read(Window(left, top, width, height)).mask, expected)


def test_units_follow_from_the_values(rng):
    amplitude = sea(rng, (30, 30))
    pair = rng.normal(0, 50, (30, 30, 2))
    near_zero_db = 20 * np.log10(amplitude / 205)[..., None] + rng.normal(0, 0.2, (30, 30, 2))
    cases = [
        (amplitude.astype("u2"), "amplitude"),
        (20 * np.log10(amplitude / 1000), "db"),
        (near_zero_db, "db"),
        (pair, "complex"),
        (pair.astype("i2"), "complex"),
        (pair[..., 0] + 1j * pair[..., 1], "complex"),
    ]
    assert [Raster(values).units for values, _ in cases] == [units for _, units in cases]
    np.testing.assert_allclose(Raster(pair).read_amplitude()[..., 0], np.hypot(*pair.transpose(2, 0, 1)), rtol=1e-5)


def test_positive_floats_need_a_stated_unit_and_the_callers_wins(rng, tmp_path):
    values = sea(rng, (9, 9)).astype("f4")
    with Raster(write_raster(tmp_path / "a.tif", values)) as raster, pytest.raises(InputError, match="a.tif.*--units"):
        raster.read_amplitude()
    path = write_raster(tmp_path / "b.tif", values, tags={"units": "Intensity"})
    assert Raster(path).units == "intensity"
    assert Raster(path, units="dB").units == "db"
    assert Raster(values.astype("u2"), units="intensity").units == "intensity"


def test_complex_samples_follow_a_stated_unit_and_one_part_alone_is_not_taken_for_db(rng):
    samples = np.complex64([[6 + 8j, 1j]])
    assert [read(samples, units=units)[0, 0, 0] for units in ("amplitude", "intensity", "db")] == pytest.approx(
        [10, 100, 20]
    )
    for sign in (1, -1):
        with pytest.raises(InputError, match="--units"):
            Raster(sign * rng.normal(0, 9, (99, 99, 2)), bands=[1]).read_amplitude()


def test_scaled_integers_are_unpacked(tmp_path):
    with rasterio.open(write_raster(tmp_path / "a.tif", np.int16([[-1250, -800]])), "r+") as file:
        file.scales = [0.01]
    with Raster(tmp_path / "a.tif") as raster:
        assert (raster.units, raster.read().tolist()) == ("db", [[[-12.5, -8]]])


def test_a_small_island_in_a_large_scene_is_found():
    values = np.zeros((2000, 2000), "u2")
    values[70:80, 70:80] = 300
    assert Raster(values).levels.mean == [300]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.img", "a.npy", "a.mat"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_file_is_named(name, kept, rng, tmp_path):
    path, values = tmp_path / name, rng.integers(1, 255, (300, 300), np.uint8)
    if name == "a.npy":
        np.save(path, values)
    elif name == "a.mat":
        scipy.io.savemat(path, {"data": values})
    else:
        write_raster(path, values, {"a.png": "PNG", "a.jpg": "JPEG", "a.tif": "GTiff", "a.img": "ENVI"}[name])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"{name}: is truncated"):
        read(path)


def test_other_bad_input_names_the_file_and_the_cause(tmp_path):
    ones = np.ones((2, 8, 8), "u2")
    with pytest.raises(InputError, match="a.tif: has no band 0; bands count from 1, and it has 2"):
        Raster(write_raster(tmp_path / "a.tif", ones), bands=[0])
    for values in (ones * 0, ones * np.nan):
        with pytest.raises(InputError, match="b.tif: every pixel is nodata"):
            LoadSARRaster()({"img_path": write_raster(tmp_path / "b.tif", values)})
    with pytest.raises(InputError, match="c.tif: no such file"):
        Raster(tmp_path / "c.tif")
    np.save(tmp_path / "d.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="d.npy: .*not a numeric array"):
        Raster(tmp_path / "d.npy")
    with rasterio.open(
        tmp_path / "e.tif", "w", "GTiff", 900_000, 900_000, 1, dtype="uint8", sparse_ok=True, blockysize=900
    ):
        pass
    with pytest.raises(InputError, match="e.tif: its header claims 900,000×900,000"):
        Raster(tmp_path / "e.tif")


def test_a_file_that_points_at_another_is_not_followed(tmp_path):
    other = write_raster(tmp_path / "a.tif", np.ones((2, 2), "u1"))
    source = f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource>"
    (tmp_path / "b.tif").write_text(
        f'<VRTDataset rasterXSize="2" rasterYSize="2">'
        f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand></VRTDataset>'
    )
    with pytest.raises(InputError, match="not a PNG, JPEG, TIFF or ENVI"):
        Raster(tmp_path / "b.tif")


@pytest.mark.parametrize(
    ("name", "units", "count", "has_nodata"),
    [
        ("sar-geotiff/s1_grd_vv_gcps_uint16.tiff", "amplitude", 1, True),
        ("sar-geotiff/s1_vv_vh_db_nan.tif", "db", 2, False),
        ("sar-geotiff/s1_vv_db_utm_nodata-99.tif", "db", 1, False),
        ("sar-real/slc_256.npy", "complex", 1, False),
        ("sar-real/scene_8bit.png", "amplitude", 1, False),
        ("sar-real/display_rgba.png", "amplitude", 1, False),
    ],
)
def test_real_products(real_data, name, units, count, has_nodata):
    with Raster(real_data / name) as raster:
        block = raster.read(Window(0, 0, min(raster.width, 1500), min(raster.height, 1500)))
        assert (raster.units, raster.count, bool(block.mask.any())) == (units, count, has_nodata)
        assert all(level > 0 for level in raster.levels.mean)


def test_a_real_slc_opens_by_its_header(real_data):
    with Raster(real_data / "sar-geotiff/s1_slc_cint16_constant_pixels.tiff") as raster:
        assert (raster.units, raster.height, raster.width) == ("complex", 13500, 21169)
        # Its pixels are all zero, which is Sentinel-1's fill.
        assert raster.read(Window(20000, 13000, 64, 64)).mask.all()


def test_real_cubes(real_data):
    cube = scipy.io.loadmat(real_data / "hyperspectral/hydice.mat")["data"]
    np.testing.assert_array_equal(read(real_data / "hyperspectral/hydice.mat", bands=[29]).data[0], cube[..., 28])
    assert Raster(real_data / "hyperspectral/ang20170323t202244_rdn_7000-7010.hdr").count == 425
