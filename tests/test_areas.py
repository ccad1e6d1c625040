import json
from contextlib import ExitStack
from zipfile import ZipFile

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import write_raster
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.warp import transform

from mmdet_sar.errors import InputError
from mmdet_sar_core.masks.grids import GridMask
from mmdet_sar_core.masks.land import Land
from mmdet_sar_core.masks.vectors import VECTOR_SUFFIXES, VectorMask
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.windows import tile_windows

ISLAND = shapely.box(103.01, 1.11, 103.03, 1.14)
"""20 by 30 of the scene's pixels."""


def inside(path, scene):
    """Return which pixels lie in a mask, after checking what it says of windows against them."""
    with ExitStack() as files:
        area = (VectorMask if path.suffix.lower() in VECTOR_SUFFIXES else GridMask)(path).over(scene, files)
        centres = np.argwhere(np.ones((scene.height, scene.width)))[:, ::-1] + 0.5
        marked = area.contains(centres).reshape(scene.height, scene.width)
        for window in tile_windows(scene.height, scene.width, 25, 0):
            assert marked[window.toslices()].all() or not area.covers(window)
            assert area.touches(window) or not marked[window.toslices()].any()
    return marked


@pytest.fixture
def scene(tmp_path):
    place = dict(crs="EPSG:4326", transform=Affine(1e-3, 0, 103, 0, -1e-3, 1.2))
    with Raster(write_raster(tmp_path / "a.tif", np.ones((100, 100), "u2"), **place)) as raster:
        yield raster


def test_a_shapefile_is_found_in_a_folder_of_a_zip_file(scene, tmp_path):
    pyogrio.raw.write(
        tmp_path / "land.shp", np.array([ISLAND.wkb], object), [], [], geometry_type="Polygon", crs="EPSG:4326"
    )
    with ZipFile(tmp_path / "Coast.ZIP", "w") as archive:
        for part in tmp_path.glob("land.*"):
            archive.write(part, f"land polygons/{part.name}")
        archive.writestr("__MACOSX/land polygons/._land.shp", "")
    assert inside(tmp_path / "Coast.ZIP", scene).sum() == 600


def test_a_kmz_file_is_read(scene, tmp_path):
    ring = " ".join(f"{x},{y},0" for x, y in ISLAND.exterior.coords)
    with ZipFile(tmp_path / "land.kmz", "w") as archive:
        archive.writestr(
            "doc.kml",
            '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark><Polygon><outerBoundaryIs><LinearRing>'
            f"<coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Document></kml>",
        )
    assert inside(tmp_path / "land.kmz", scene).sum() == 600


def test_a_mask_of_open_ocean_may_be_empty(scene, tmp_path):
    (tmp_path / "land.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": []}))
    assert not inside(tmp_path / "land.geojson", scene).any()


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (shapely.box(3e5, 1e5, 4e5, 2e5), "true CRS"),
        (shapely.transform(ISLAND, np.fliplr), "longitude first"),
        (shapely.MultiLineString([ISLAND.exterior.coords]), "no polygon"),
    ],
)
def test_a_mask_that_would_silently_cover_nothing_is_refused(shape, cause, scene, tmp_path):
    (tmp_path / "land.geojson").write_text(shapely.to_geojson(shape))
    with pytest.raises(InputError, match=f"land.geojson: .*{cause}"):
        inside(tmp_path / "land.geojson", scene)


@pytest.mark.parametrize(
    "damage",
    [
        {"type": "Feture"},
        {"geometry": {"type": "Polygon", "coordinates": [[[0, 0], [1, None], [1, 1], [0, 0]]]}},
        {"geometry": {"type": "Polgon", "coordinates": []}},
    ],
)
def test_a_feature_that_cannot_be_read_is_named(damage, scene, tmp_path):
    good = {"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(ISLAND)}
    (tmp_path / "land.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [good, {**good, **damage}]})
    )
    with pytest.raises(InputError, match="land.geojson: its feature 1 cannot be read"):
        inside(tmp_path / "land.geojson", scene)


@pytest.mark.parametrize("kind", ["palette", "one bit", "min is white", "-9999", "green", "noise"])
def test_a_raster_mask_marks_its_positive_numbers_however_it_is_shown(kind, scene, rng, tmp_path):
    land, path = rng.random((100, 100)) < (0.5 if kind == "noise" else np.arange(100) < 40), tmp_path / "a mask.tif"
    values = {"-9999": np.where(land, 1, -9999).astype("i2"), "green": np.uint8([0 * land, 200 * land, 0 * land])}
    options = {"one bit": dict(nbits=1), "min is white": dict(nbits=1, photometric="miniswhite")}
    write_raster(path, values.get(kind, land.astype("u1")), **options.get(kind, {}))
    if kind == "palette":
        with rasterio.open(path, "r+") as file:
            file.write_colormap(1, {0: (170, 211, 223, 255), 1: (0, 128, 0, 255)})
    np.testing.assert_array_equal(inside(path, scene), land)


@pytest.mark.parametrize("mask", ["east.geojson", "east.tif"])
@pytest.mark.parametrize("with_gcps", [False, True])
def test_a_mask_works_over_the_pole(mask, with_gcps, tmp_path):
    place, (rows, columns) = Affine(500, 0, -31130, 0, -500, 22310), np.mgrid[:100, :100] + 0.5
    longitudes, latitudes = np.reshape(
        transform("EPSG:3413", "EPSG:4326", *(each.ravel() for each in place * (columns, rows))), (2, 100, 100)
    )
    gcps = [
        GroundControlPoint(rows[at], columns[at], longitudes[at], latitudes[at])
        for at in map(tuple, 11 * np.argwhere(np.ones((10, 10))))
    ]
    located = dict(gcps=gcps, crs="EPSG:4326") if with_gcps else dict(crs="EPSG:3413", transform=place)
    (tmp_path / "east.geojson").write_text(shapely.to_geojson(shapely.box(0, 89, 180, 90)))
    write_raster(
        tmp_path / "east.tif",
        np.tile(np.arange(360) >= 180, (2, 1)).astype("u1"),
        crs="EPSG:4326",
        transform=Affine(1, 0, -180, 0, -1, 90),
    )
    with Raster(write_raster(tmp_path / "a.tif", np.ones((100, 100), "u2"), **located)) as raster:
        assert (inside(tmp_path / mask, raster) != (longitudes > 0)).mean() < 0.002


@pytest.mark.parametrize(
    ("place", "dry"),
    [
        ((3, 54), False),
        ((2.35, 47.5), True),
        ((20, 24), True),
        ((-100, 40), True),
        ((100, -80), True),
        ((179.99, -30), False),
        ((179.99, 67), True),
        ((-179.5, 67), True),
        pytest.param((-87, 43), False, id="Lake Michigan"),
        pytest.param((51, 42), False, id="Caspian Sea"),
        pytest.param((4.44, 51.89), False, id="a dock in Rotterdam"),
        pytest.param((4.33, 51.30), False, id="a dock in Antwerp"),
        pytest.param((12.5, 41.9), True, id="Rome"),
        pytest.param((103.79, 1.275), False, id="a quay in Singapore"),
        pytest.param((-118.26, 33.76), False, id="a dock in Los Angeles"),
    ],
)
def test_land_is_skipped_but_not_harbours_or_lakes(place, dry, tmp_path):
    located = dict(crs="EPSG:4326", transform=Affine(1e-3, 0, place[0] - 0.05, 0, -1e-3, place[1] + 0.05))
    with Raster(write_raster(tmp_path / "a.tif", np.ones((100, 100), "u2"), **located)) as raster:
        assert Land(raster).contains(np.array([[50.0, 50]])).tolist() == [dry]


def test_a_png_is_placed_by_its_world_file_and_prj(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.ones((10, 10), "u1"))
    (tmp_path / "a.pgw").write_text("10\n0\n0\n-10\n500005\n-5\n")
    (tmp_path / "a.prj").write_text(CRS.from_epsg(32631).to_wkt(morph_to_esri_dialect=True))
    with Raster(tmp_path / "a.png") as raster:
        np.testing.assert_allclose(raster.georeference.to_lonlat(np.zeros((1, 2))), [(3, 0)], atol=1e-9)
