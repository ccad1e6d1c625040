import numpy as np
import pytest
from helpers import sea, write_raster
from mmcv.transforms import Compose
from mmdet.structures.bbox import HorizontalBoxes
from scipy import ndimage

from mmdet_sar.datasets import LoadSARRaster, ObjectMosaic, RandomSARRadiometry, RandomSharedLevel, ScaleSARRaster
from mmdet_sar.errors import InputError
from mmdet_sar_core.rasters.scaling import expand
from mmdet_sar_core.simulation.speckle import speckle


def network_input(source, units=None, **scaling):
    start = {"img": source} if isinstance(source, np.ndarray) else {"img_path": source}
    return Compose([LoadSARRaster(units=units), ScaleSARRaster(**scaling)])(start)["img"]


@pytest.mark.parametrize("shape", [(60, 80), (1500, 1500)])
def test_unit_and_gain_do_not_change_the_network_input(shape, rng, tmp_path):
    amplitude = sea(rng, shape).round()
    amplitude[30:33, 40:50] = 5000
    amplitude[:, :12] = 0
    expected = network_input(write_raster(tmp_path / "a.tif", amplitude.astype("u2")))
    with np.errstate(divide="ignore"):
        others = [
            ((amplitude * 9).astype("u2"), None),
            ((amplitude**2 * 1e-9).astype("f4"), "intensity"),
            ((amplitude * 1e5).astype("f4"), "amplitude"),
            ((20 * np.log10(amplitude) - 65).astype("f4"), None),
            ((20 * np.log10(amplitude) + 5).astype("f4"), "db"),
            (amplitude * np.exp(1j * rng.uniform(0, 7, shape)), None),
        ]
    for values, units in others:
        np.testing.assert_allclose(network_input(values, units), expected, atol=2e-3)
    # Sea at the scene's level, and a ship 28 dB above it.
    assert np.median(expected[:, 12:]) == pytest.approx(255 * np.log(2) / np.log(33), rel=0.05)
    assert expected.max() > 200


def test_bands_are_fitted_to_the_model_or_refused(rng):
    grey, two = sea(rng, (20, 20)).astype("u2"), sea(rng, (20, 20, 2)).astype("u2")
    np.testing.assert_array_equal(network_input(grey, channels=3), network_input(grey).repeat(3, 2))
    assert network_input(two).shape == (20, 20, 2)
    with pytest.raises(InputError, match="has 2 bands and the model takes 1.*--bands"):
        network_input(two, channels=1)


def test_optical_scaling_keeps_8_bit_colour(rng):
    colour = rng.integers(0, 200, (20, 20, 3), np.uint8)
    np.testing.assert_array_equal(network_input(colour, method="optical"), colour)
    assert network_input(colour.astype("u2") * 40, method="optical").max() == 255


def test_a_size_that_the_labels_get_wrong_is_an_error():
    with pytest.raises(InputError, match="is 5×4, but its labels say 4×5"):
        LoadSARRaster()({"img": np.ones((4, 5), "u1"), "width": 4, "height": 5})


def test_mosaic_boxes_stay_on_their_objects():
    image = np.zeros((90, 140, 2), "f4")
    image[20:34, 60:100] = 255
    mosaic, checked = ObjectMosaic(96, zoom=(0.5, 1.5), min_visible=0), 0
    for _ in range(60):
        result = mosaic(
            {
                "img": image,
                "gt_bboxes": HorizontalBoxes(np.float32([[60, 20, 100, 34]])),
                "gt_bboxes_labels": np.array([3]),
                "gt_ignore_flags": np.array([False]),
            }
        )
        bright, covered = result["img"][..., 1] > 127, np.zeros((96, 96), bool)
        for x1, y1, x2, y2 in result["gt_bboxes"].numpy().round().astype(int):
            assert bright[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
            covered[y1:y2, x1:x2] = True
            checked += 1
        assert not (ndimage.binary_erosion(bright) & ~covered).any()
        assert set(result["gt_bboxes_labels"]) <= {3}
    assert checked > 100


@pytest.mark.parametrize(("looks", "blur"), [(1, 0), (4, 0), (2, 1.0)])
def test_speckle_has_the_stated_moments(looks, blur, rng):
    noise = speckle(rng, (400, 400), looks, blur)
    assert (noise.mean(), noise.var()) == pytest.approx((1, 1 / looks), rel=0.05)
    assert (np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1] > 0.3) == (blur > 0)


def test_radiometry_varies_within_range_and_keeps_nodata():
    image = np.pad(np.full((8, 8, 1), 60, "f4"), ((2, 0), (0, 0), (0, 0)))
    results = np.array([RandomSARRadiometry()({"img": image})["img"] for _ in range(40)])
    assert not results[:, :2].any()
    assert results.max() <= 255
    assert np.ptp(results[:, 2:].mean((1, 2, 3))) > 30
    np.testing.assert_allclose(RandomSARRadiometry(1, 1, 0)({"img": image})["img"], image, rtol=1e-5)


@pytest.mark.parametrize(("prob", "brightness"), [(0, 1), (1, 10 / 40)])
def test_a_dark_chip_stays_dark_at_the_shared_level(prob, brightness):
    shared = RandomSharedLevel(prob)
    shared(LoadSARRaster()({"img": np.full((8, 8, 3), (60, 70, 80), "u1")}))
    scaled = ScaleSARRaster()(shared(LoadSARRaster()({"img": np.full((8, 8), 10, "u1")})))["img"]
    np.testing.assert_allclose(expand(scaled), np.full((8, 8, 1), brightness), rtol=1e-5)
