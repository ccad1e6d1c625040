"""Units and fill as people really have them: each gives the amplitude of the clean file, or says why not."""

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import write_raster

from mmdet_sar_core import InputError, Raster, despeckle, detect


@pytest.fixture
def intensity(rng):
    values = 0.01 * rng.gamma(4.4, 1 / 4.4, (120, 160))
    values[50:56, 100:130] *= 60
    return values.astype("f4")


def amplitude_of(source, **options):
    with Raster(source, **options) as raster:
        return raster.read_amplitude()


def named(path, bands, names, **profile):
    with rasterio.open(write_raster(path, np.array(bands, "f4"), **profile), "r+") as file:
        file.descriptions = names
    return path


@pytest.mark.parametrize("claim", [None, "db", "intensity", "amplitude"])
@pytest.mark.parametrize(("factor", "dtype"), [(1, "f4"), (10, "f4"), (10, "i2"), (100, "f4"), (100, "i2")])
@pytest.mark.parametrize("level", [1, 15])
def test_db_is_known_at_any_factor_whatever_is_claimed(claim, factor, dtype, level, intensity, tmp_path):
    stored = (factor * 10 * np.log10(level * intensity)).round(0 if dtype == "i2" else 4).astype(dtype)
    tagged = write_raster(tmp_path / "a.tif", stored, tags={"UNITS": claim} if claim else None)
    for amplitude in (amplitude_of(stored, units=claim), amplitude_of(tagged)):
        np.testing.assert_allclose(amplitude[..., 0], np.sqrt(level * intensity), rtol=0.01)


def test_linear_values_are_not_taken_for_db(intensity):
    for linear in (intensity, 100 * intensity, np.sqrt(intensity), 1e6 * intensity, 2000 * np.sqrt(intensity)):
        with pytest.raises(InputError, match="cannot be db"):
            amplitude_of(linear, units="db")
    assert Raster((2000 * np.sqrt(intensity)).astype("u2"), units="db").units == "amplitude"
    assert Raster(10 * np.log10(intensity) + 60, units="db").units == "db"


@pytest.mark.parametrize("claim", [None, "intensity"])
@pytest.mark.parametrize("noise", [0.004, 0.01, 0.02])
def test_subtracted_noise_is_put_back_for_the_network(claim, noise, intensity):
    np.testing.assert_allclose(
        amplitude_of(intensity - np.float32(noise), units=claim)[..., 0] ** 2, intensity, atol=0.0015
    )


def test_unsigned_values_in_a_signed_type_are_unwrapped(intensity):
    numbers = (1000 * np.sqrt(intensity)).astype("u2")
    numbers[50:55, 100:106] = 50000
    np.testing.assert_array_equal(amplitude_of(numbers.view("i2"))[..., 0], numbers)


def test_units_for_a_batch_are_for_the_files_that_need_them(intensity):
    lines, batch = [], [intensity, 10 * np.log10(intensity), (1000 * np.sqrt(intensity)).astype("u2")]
    scores = [record["score"] for record in detect(batch, units="intensity", report=lines.append)]
    assert [line.split()[-1] for line in lines] == ["intensity", "db", "amplitude"]
    assert scores == pytest.approx([scores[0]] * 3, abs=0.01)


@pytest.mark.parametrize("share", [0.03, 0.6])
@pytest.mark.parametrize("tag", [None, -1])
@pytest.mark.parametrize(
    ("units", "fill"),
    [
        *(("intensity", fill) for fill in (0, -9999, -999, 9.96921e36, -3.4e38, 1e-7)),
        *(("db", fill) for fill in (0, -9999, -99, -70)),
        ("uint16", 65535),
        ("int16", -9999),
        ("int16", -32768),
    ],
)
def test_untagged_fill_is_nodata(units, fill, tag, share, intensity, tmp_path):
    forms = {"intensity": intensity, "db": 10 * np.log10(intensity)}
    values = forms[units] if units in forms else (1000 * np.sqrt(intensity)).astype(units)
    border = np.arange(160) < 160 * share + np.arange(120)[:, None] // 10
    values[border] = fill
    path = write_raster(tmp_path / "a.tif", values, nodata=tag and 1)
    with Raster(path, units="intensity" if units == "intensity" else None) as raster:
        np.testing.assert_array_equal(raster.read().mask[0], border)
        assert raster.levels.mean[0] == pytest.approx(0.1 if units in forms else 100, rel=0.3)


def test_a_saturated_ship_and_water_rounded_to_zero_are_data(intensity):
    numbers = np.rint(4.5 * np.sqrt(intensity)).astype("u2")
    numbers[:, :20], numbers[50:58, 100:140] = 0, 65535
    mask = Raster(numbers).read().mask[0]
    assert mask[:, :20].all()
    assert not mask[:, 21:].any()


@pytest.mark.parametrize("paired", [False, True])
def test_a_complex_sample_is_nodata_only_if_both_parts_are_zero(paired, rng, tmp_path):
    parts = rng.integers(-3, 4, (2, 40, 50)).astype("f4")
    values = parts if paired else (parts[0] + 1j * parts[1]).astype("c8")
    with Raster(write_raster(tmp_path / "a.tif", values, nodata=0)) as raster:
        np.testing.assert_array_equal(raster.read().mask[0], ~parts.any(0))


def test_each_band_has_its_own_unit(intensity, tmp_path):
    path = named(tmp_path / "a.tif", [intensity, 10 * np.log10(intensity)], ("Sigma0_VV", "Sigma0_VV_db"))
    np.testing.assert_allclose(amplitude_of(path) ** 2, np.dstack([intensity] * 2), rtol=1e-4)
    linear, decibels = despeckle(path, method="lee", looks=4.4).transpose(2, 0, 1)
    np.testing.assert_allclose(10 * np.log10(linear), decibels, atol=0.01)
    assert len(detect(path)) == 1


@pytest.mark.parametrize("in_db", [False, True])
def test_earth_engines_angle_is_neither_searched_nor_filtered(in_db, intensity, tmp_path):
    bands, angle = [intensity, intensity[::-1] / 5], np.linspace(30, 45, intensity.size).reshape(intensity.shape)
    path = named(tmp_path / "a.tif", [*(10 * np.log10(bands) if in_db else bands), angle], ("VV", "VH", "angle"))
    np.testing.assert_allclose(amplitude_of(path, bands="VH")[..., 0] ** 2, bands[1], rtol=1e-4)
    assert len(detect(path)) == 2
    with rasterio.open(despeckle(path, tmp_path / "b.tif", method="lee")) as file:
        assert file.descriptions == ("VV", "VH", "angle")
        np.testing.assert_array_equal(file.read(3), angle.astype("f4"))


def test_snaps_complex_bands_are_one_band(intensity, rng, tmp_path):
    samples = np.sqrt(intensity) * np.exp(1j * rng.uniform(0, 7, intensity.shape))
    path = named(tmp_path / "a.tif", [samples.real, samples.imag, intensity], ("i_VV", "q_VV", "Intensity_VV"))
    for bands in (None, "VV", ["Intensity_VV"]):
        np.testing.assert_allclose(amplitude_of(path, bands=bands) ** 2, intensity[..., None], rtol=1e-4)


DIMAP = """<Dimap_Document><Image_Interpretation>
<Spectral_Band_Info><BAND_INDEX>0</BAND_INDEX><BAND_NAME>Sigma0_VH</BAND_NAME><PHYSICAL_UNIT>intensity</PHYSICAL_UNIT>
</Spectral_Band_Info><Spectral_Band_Info><BAND_INDEX>1</BAND_INDEX><BAND_NAME>Sigma0_VV_db</BAND_NAME>
<PHYSICAL_UNIT>intensity_db</PHYSICAL_UNIT></Spectral_Band_Info></Image_Interpretation>{}</Dimap_Document>"""
GRID = """<Tie_Point_Grid_Info><TIE_POINT_GRID_NAME>{}</TIE_POINT_GRID_NAME><OFFSET_X>0</OFFSET_X><OFFSET_Y>0</OFFSET_Y>
<STEP_X>160</STEP_X><STEP_Y>120</STEP_Y></Tie_Point_Grid_Info>"""


@pytest.mark.parametrize("kind", ["tif", "dim"])
def test_snaps_own_band_names_and_tie_points_are_read(kind, intensity, tmp_path):
    bands, path = np.array([intensity, 10 * np.log10(intensity)]), tmp_path / f"a.{kind}"
    if kind == "tif":
        tifffile.imwrite(path, bands, planarconfig="separate", extratags=[(65000, "s", 0, DIMAP.format(""), True)])
    else:
        path.write_text(DIMAP.format(GRID.format("latitude") + GRID.format("longitude")))
        grids = {"latitude": [[54.01, 54.01], [54, 54]], "longitude": [[3, 3.02], [3, 3.02]]}
        files = {
            "Sigma0_VH": bands[0],
            "Sigma0_VV_db": bands[1],
            **{f"tie_point_grids/{key}": each for key, each in grids.items()},
        }
        for name, values in files.items():
            write_raster(tmp_path / "a.data" / f"{name}.img", np.array(values, "f4"), "ENVI")
    np.testing.assert_allclose(amplitude_of(path) ** 2, np.dstack([intensity] * 2), rtol=1e-4)
    (ship,) = detect(tmp_path)
    assert ship["longitude"] == (None if kind == "tif" else pytest.approx(3 + 0.02 * 115 / 160, abs=2e-4))


def test_the_planetary_computers_band_tags_give_the_unit(intensity, tmp_path):
    with rasterio.open(write_raster(tmp_path / "a.tif", intensity, nodata=-32768), "r+") as file:
        file.update_tags(1, SARPixelContent="intensity", Scale="linear")
    assert Raster(tmp_path / "a.tif").units == "intensity"


@pytest.mark.parametrize(("letter", "power"), [("p", 1), ("a", 0.5)])
def test_a_hyp3_folder_is_one_scene_in_the_unit_that_its_name_gives(letter, power, intensity, tmp_path):
    name = f"S1A_IW_20240501T174018_DVP_RTC10_G_g{letter}uned_1A2B"
    for part in ("VV", "VH", "area", "inc_map"):
        write_raster(tmp_path / name / f"{name}_{part}.tif", intensity**power, nodata=0)
    np.testing.assert_allclose(amplitude_of(tmp_path / name / f"{name}_VV.tif")[..., 0] ** 2, intensity, rtol=1e-4)
    assert len(detect(tmp_path)) == 1
