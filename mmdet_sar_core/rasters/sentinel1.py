"""A Sentinel-1 GRD product, zipped or not, as one scene whose bands are its polarisations."""

from __future__ import annotations

import re
import zlib
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import ContextManager, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import BadZipFile, ZipFile

import numpy as np
from rasterio.control import GroundControlPoint

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import list_files
from mmdet_sar_core.geo.georeference import LONLAT
from mmdet_sar_core.geo.orbit import Orbit, OrbitGeoreference
from mmdet_sar_core.rasters.gdal_files import GdalSource
from mmdet_sar_core.rasters.sources import Source, StackedSource

_POLARISATIONS = ("VV", "HH", "VH", "HV")
# Both the long file names and the short ones have the polarisation between hyphens.
_PARTS = {
    "measurement": r"measurement/[^/]*-{}(-[^/]*)?\.tiff?",
    "annotation": r"annotation/[^/]*-{}(-[^/]*)?\.xml",
    "calibration": r"annotation/calibration/calibration-[^/]*-{}(-[^/]*)?\.xml",
    "noise": r"annotation/calibration/noise-[^/]*-{}(-[^/]*)?\.xml",
}


def numbers_in(element: Element, name: str) -> np.ndarray:
    return np.array(element.findtext(name, "").split(), float)


class _Package:
    """The files of a product, by their names below its manifest."""

    def __init__(self, path: Path) -> None:
        self.path, self.zipped, self.root = path, not path.is_dir(), ""
        if self.zipped:
            with self._archive() as archive:
                names = [name for name in archive.namelist() if "__MACOSX" not in name and "/._" not in name]
        else:
            names = [
                file.relative_to(path).as_posix()
                for file in list_files(path, frozenset((".safe", ".xml", ".tif", ".tiff")))
            ]
        manifests = [name for name in names if name.lower().rpartition("/")[2] == "manifest.safe"]
        if len(manifests) != 1:
            cause = (
                "holds several products; unpack it"
                if manifests
                else "has no manifest.safe; name a whole Sentinel-1 product, or unpack it and name a raster"
            )
            raise InputError(f"{path}: {cause}")
        self.manifest, self.root = manifests[0], manifests[0][: -len("manifest.safe")]
        self.names = names

    @contextmanager
    def _archive(self) -> Iterator[ZipFile]:
        try:
            with ZipFile(self.path) as archive:
                yield archive
        except (BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{self.path}: the zip file is cut off or damaged ({error}); download it again") from error

    def find(self, part: str, polarisation: str) -> str | None:
        pattern = re.escape(self.root) + _PARTS[part].format(polarisation)
        return next((name for name in self.names if re.fullmatch(pattern, name, re.IGNORECASE)), None)

    def size_of(self, name: str) -> int:
        if not self.zipped:
            return (self.path / name).stat().st_size
        with self._archive() as archive:
            return archive.getinfo(name).file_size

    def parse(self, name: str) -> Element:
        try:
            if not self.zipped:
                return ElementTree.parse(self.path / name).getroot()
            with self._archive() as archive:
                return ElementTree.fromstring(archive.read(name))
        except ElementTree.ParseError as error:
            raise InputError(f"{self.path}: its {name} is not valid XML ({error}); download it again") from error

    @contextmanager
    def table(self, part: str, polarisation: str) -> Iterator[Element]:
        name = self.find(part, polarisation)
        if name is None:
            way_out = ", or pass --keep-noise to calibrate" if part == "noise" else ""
            raise InputError(f"{self.path}: its {part} table for {polarisation} is missing; download it again{way_out}")
        table = self.parse(name)
        try:
            yield table
        except InputError:
            raise
        except (ValueError, IndexError) as error:
            raise InputError(f"{self.path}: its {name} lacks values ({error}); download it again") from error

    def open(self, name: str) -> Source:
        return GdalSource(self.path, name) if self.zipped else GdalSource(self.path / name)


def _georeference(annotation: Element) -> OrbitGeoreference:
    def value(element: Element, name: str) -> float:
        return float(element.findtext(name, ""))

    def seconds(element: Element, name: str) -> float:
        return (datetime.fromisoformat(element.findtext(name, "")) - start).total_seconds()

    start = datetime.fromisoformat(annotation.findtext(".//productFirstLineUtcTime", ""))
    states = annotation.findall(".//orbitList/orbit")
    conversions = annotation.findall(".//coordinateConversionList/coordinateConversion")
    fields = ("line", "pixel", "longitude", "latitude", "height")
    points = [
        GroundControlPoint(*(value(point, name) for name in fields))
        for point in annotation.iter("geolocationGridPoint")
    ]
    if min(len(states), len(points)) < 3 or not conversions:
        raise ValueError("no orbit, ranges or control points")
    orbit = Orbit(
        start,
        value(annotation, ".//imageInformation/azimuthTimeInterval"),
        value(annotation, ".//imageInformation/rangePixelSpacing"),
        np.array([seconds(state, "time") for state in states]),
        np.array([[value(state, f"position/{axis}") for axis in "xyz"] for state in states]),
        np.array(
            [
                [seconds(each, "azimuthTime"), value(each, "gr0"), *numbers_in(each, "grsrCoefficients")]
                for each in conversions
            ]
        ),
    )
    return OrbitGeoreference(LONLAT, gcps=tuple(points), orbit=orbit)


class Sentinel1Source(StackedSource):
    """Its values are the product's own numbers, which are amplitude. A zip file is read where it lies."""

    def __init__(self, path: Path) -> None:
        self._package = package = _Package(path)
        manifest = package.parse(package.manifest)
        kind = manifest.findtext(".//{*}productType", "").strip()
        if kind != "GRD":
            found = f"a Sentinel-1 {kind} product" if kind else "not a Sentinel-1 product"
            raise InputError(f"{path}: is {found}, and only GRD products are read; download the GRD of this pass")
        named = {(each.text or "").strip() for each in manifest.iterfind(".//{*}transmitterReceiverPolarisation")}
        files = {
            each: name
            for each in _POLARISATIONS
            if (name := package.find("measurement", each)) and package.size_of(name)
        }
        if not files:
            raise InputError(f"{path}: has no measurement file, or only empty ones; download it again")
        with package.table("annotation", next(iter(files))) as annotation:
            place = _georeference(annotation)
            size = [int(annotation.findtext(f".//numberOf{name}", "")) for name in ("Samples", "Lines")]
        self.product = re.sub(r"(?i)(\.safe)?(\.zip)?$", "", Path(package.root).name or path.resolve().name)
        super().__init__(
            str(path),
            [package.open(name) for name in files.values()],
            nodata=None,
            georeference=place,
            band_names=list(files),
            band_units=["amplitude"] * len(files),
            tags={"PRODUCT": self.product},
            notes=[f"{path} names {each}, but has no pixels of it" for each in sorted(named - set(files))],
        )
        if size != [self.width, self.height]:
            self.close()
            raise InputError(
                f"{path}: its pixels are {self.width}×{self.height}, but its tables describe {size[0]}×{size[1]}; "
                "download it again"
            )

    def table(self, part: str, band: int) -> ContextManager[Element]:
        """Yield a band's ``calibration`` or ``noise`` table."""
        return self._package.table(part, str(self.band_names[band - 1]))
