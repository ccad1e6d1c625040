import json
from zipfile import ZipFile

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from helpers import write_raster

from mmdet_sar.errors import InputError
from mmdet_sar_core.masks.areas import Area
from mmdet_sar_core.rasters.raster import Raster

ISLAND = shapely.box(103.01, 1.11, 103.03, 1.14)
"""20 by 30 of the scene's pixels."""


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
    assert shapely.area(Area(tmp_path / "Coast.ZIP", scene).polygons) == pytest.approx([600])


def test_a_kmz_file_is_read(scene, tmp_path):
    ring = " ".join(f"{x},{y},0" for x, y in ISLAND.exterior.coords)
    with ZipFile(tmp_path / "land.kmz", "w") as archive:
        archive.writestr(
            "doc.kml",
            '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Placemark><Polygon><outerBoundaryIs><LinearRing>'
            f"<coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Document></kml>",
        )
    assert shapely.area(Area(tmp_path / "land.kmz", scene).polygons) == pytest.approx([600])


def test_a_mask_of_open_ocean_may_be_empty(scene, tmp_path):
    (tmp_path / "land.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": []}))
    assert not len(Area(tmp_path / "land.geojson", scene).polygons)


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
        Area(tmp_path / "land.geojson", scene)
