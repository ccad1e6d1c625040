"""What other tools' exports say of themselves outside GDAL's view: SNAP, HyP3 and the Planetary Computer."""

from __future__ import annotations

import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Sequence
from xml.etree import ElementTree

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.products import HYP3_NAME, hyp3_polarisations
from mmdet_sar_core.files.text import number
from mmdet_sar_core.geo.georeference import LONLAT, Georeference
from mmdet_sar_core.rasters.gdal_files import GdalSource
from mmdet_sar_core.rasters.sources import Source, StackedSource

_SNAP_TIFF_TAG = 65000
_HYP3_SCALES = {"p": "intensity", "a": "amplitude", "d": "db"}


def _snap_bands(document: ElementTree.Element) -> list[ElementTree.Element]:
    return sorted(document.iter("Spectral_Band_Info"), key=lambda band: int(band.findtext("BAND_INDEX", "0")))


def _name_bands(source: Source, bands: Sequence[ElementTree.Element]) -> None:
    source.band_names = [band.findtext("BAND_NAME") for band in bands]
    source.band_units = [band.findtext("PHYSICAL_UNIT") for band in bands]


def _read_snap_tag(source: Source, path: Path) -> None:
    """SNAP keeps a GeoTIFF's band names and units in a tag of its own."""
    import tifffile

    with suppress(tifffile.TiffFileError, KeyError, TypeError, ValueError, ElementTree.ParseError), tifffile.TiffFile(
        path
    ) as file:
        bands = _snap_bands(ElementTree.fromstring(file.pages[0].tags[_SNAP_TIFF_TAG].value))  # type: ignore[union-attr]
        if len(bands) != source.count:
            bands = [band for band in bands if band.findtext("VIRTUAL_BAND") != "true"]
        if len(bands) == source.count:
            _name_bands(source, bands)


def open_tiff(path: Path) -> Source:
    source, hyp3 = GdalSource(path), HYP3_NAME.match(path.name)
    if source.count == 1 and not source.band_units[0]:
        if hyp3 and re.search(r"_[HV]{2}$", path.stem):
            source.band_units = [_HYP3_SCALES[hyp3["scale"]]]
        elif re.search(r"iw-[hv]{2}\.rtc$", path.stem):
            # The Planetary Computer's gamma nought.
            source.band_units = ["intensity"]
    if not any(source.band_names) and (source.dtype.kind in "fi" or "TIFFTAG_IMAGEDESCRIPTION" in source.tags):
        _read_snap_tag(source, path)
    return source


def open_hyp3(folder: Path) -> Source:
    files = hyp3_polarisations(folder)
    return StackedSource(str(folder), list(map(open_tiff, files)), band_names=[file.stem[-2:] for file in files])


def _tie_points(document: ElementTree.Element, folder: Path) -> Georeference:
    """A product that is not yet on a map grid has coarse grids of latitude and longitude."""
    grids = {grid.findtext("TIE_POINT_GRID_NAME"): grid for grid in document.iter("Tie_Point_Grid_Info")}
    if not {"latitude", "longitude"} <= set(grids):
        return Georeference()
    values = []
    for name in ("longitude", "latitude"):
        with closing(GdalSource(folder / "tie_point_grids" / f"{name}.img")) as grid:
            values.append(grid.read([1], Window(0, 0, grid.width, grid.height)).data[0])
    left, top, across, down = (
        number(grids["latitude"].findtext(key)) for key in ("OFFSET_X", "OFFSET_Y", "STEP_X", "STEP_Y")
    )
    rows, columns = (np.unique(np.linspace(0, side - 1, 21).astype(int)).tolist() for side in values[0].shape)
    points = [
        GroundControlPoint(top + row * down, left + column * across, *(float(each[row, column]) for each in values))
        for row in rows
        for column in columns
    ]
    return Georeference(LONLAT, gcps=tuple(points))


def open_dimap(path: Path) -> Source:
    """Open SNAP's BEAM-DIMAP, whose bands are ENVI files in the ``.data`` folder beside it."""
    folder = path.with_suffix(".data")
    try:
        document = ElementTree.parse(path).getroot()
        bands = [band for band in _snap_bands(document) if band.findtext("VIRTUAL_BAND") != "true"]
        files = [folder / f"{Path(band.findtext('BAND_NAME', '')).name}.img" for band in bands]
        for file in files or [folder]:
            if not file.is_file():
                raise InputError(f"{path}: its {file} is missing; copy the .data folder with the .dim file")
        parts = [GdalSource(file) for file in files]
        source = StackedSource(str(path), parts, georeference=parts[0].georeference or _tie_points(document, folder))
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: is not a BEAM-DIMAP file that can be read ({error}); export it again") from error
    _name_bands(source, bands)
    return source
