"""The one raster writer: GeoTIFF that keeps what its source knew."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.windows import Window

from mmdet_sar_core.files.atomic import check_output, check_suffix, place_of, whole_file
from mmdet_sar_core.rasters.gdal_files import gdal_session
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import LEVELS_TAG
from mmdet_sar_core.rasters.sources import Source
from mmdet_sar_core.rasters.unit_evidence import unit_in, unit_in_tags
from mmdet_sar_core.rasters.units import UNITS_TAG


def _nodata_for(dtype: np.dtype, stored: float | None) -> float | None:
    """Keep the source's value if ``dtype`` holds it. Integers without one get a mask instead."""
    if dtype.kind in "fc":
        return stored if stored is not None and not abs(stored) > float(np.finfo(dtype).max) else float("nan")
    limits = np.iinfo(dtype)
    return stored if stored is not None and limits.min <= stored <= limits.max and stored == int(stored) else None


def _lasting(tags: Mapping[str, str], new_unit: bool, *dropped: str) -> dict[str, str]:
    """Leave out what the new values would contradict, and the names that rasterio takes for its arguments."""
    return {
        key: text
        for key, text in tags.items()
        if key not in ("ns", "bidx", *dropped)
        and not key.startswith("STATISTICS_")
        and not (new_unit and (key.upper() in ("UNIT", UNITS_TAG) or unit_in_tags({key: text})))
    }


def _describe_bands(file: Any, source: Source, origins: Sequence[int], units: Sequence[str | None]) -> None:
    """Give each band the tags and unit of its origin in ``source``, which is 0 for none."""
    for band, (origin, unit) in enumerate(zip(origins, units), 1):
        known = origin and len(source.band_tags) == source.count
        stated, tags = (source.band_units[origin - 1], source.band_tags[origin - 1]) if known else (None, {})
        # The source's own words stay, as long as they are true.
        file.set_band_unit(
            band, (stated if unit in (None, unit_in(stated)) else {"db": "dB"}.get(str(unit), unit)) or ""
        )
        file.update_tags(band, **_lasting(tags, unit not in (None, unit_in_tags(tags))))


@contextmanager
def _sidecar(draft: Path, path: Path) -> Iterator[None]:
    """Bring along the ``.aux.xml`` in which GDAL keeps a CRS that TIFF cannot hold."""
    own = Path(f"{draft}.aux.xml")
    try:
        yield
        # GDAL would trust the statistics and overviews of the file that is replaced.
        for ending in (".aux.xml", ".ovr", ".msk"):
            Path(f"{path}{ending}").unlink(missing_ok=True)
        if own.exists():
            own.replace(f"{path}.aux.xml")
    finally:
        own.unlink(missing_ok=True)


@contextmanager
def create_raster(
    path: str | Path,
    like: Raster,
    dtype: Any,
    *,
    window: Window | None = None,
    band_names: Sequence[str | None] | None = None,
    units: str | Sequence[str | None] | None = None,
    tags: Mapping[str, str] | None = None,
    overwrite: bool = False,
    own_nodata: bool = False,
    compressed: bool = True,
) -> Iterator[Callable[..., None]]:
    """Yield ``write(values, window=None)`` for (C, H, W) values, masked or NaN where they are nodata.

    The file covers ``like``, or its ``window``, with its georeferencing, nodata, tags and, unless
    ``band_names`` lists others, its bands. ``own_nodata`` is for values that the source's nodata value could be
    one of. ``units`` is one for all bands, or one for each. The file appears only once the block has ended well.
    """
    check_suffix(path, (".tif", ".tiff"))
    check_output(path, overwrite, like.source.files)
    dtype = np.dtype(dtype)
    window = window or Window(0, 0, like.width, like.height)
    names = like.band_names if band_names is None else band_names
    nodata = _nodata_for(dtype, None if own_nodata else like.source.nodata)
    place = like.georeference.cropped(window)
    located = (
        {"gcps": list(place.gcps), "crs": place.crs or CRS()}
        if place.gcps
        else {"crs": place.crs, "transform": place.transform}
    )
    band_units = [units] * len(names) if isinstance(units, str) else list(units or [None] * len(names))
    # GDAL has taken the half pixel of PixelIsPoint into the places already, and would take it again.
    all_tags = _lasting(like.source.tags, bool(units), "AREA_OR_POINT", LEVELS_TAG)
    all_tags.update({UNITS_TAG: band_units[0]} if units and len(set(band_units)) == 1 else {}, **(tags or {}))  # type: ignore[dict-item]
    same_names = list(like.source.band_names)
    origins = (
        like.bands
        if band_names is None and len(like.bands) == like.count
        else [same_names.index(name) + 1 if name and name in same_names else 0 for name in names]
    )
    packing = {"compress": "deflate", "zlevel": 1, "predictor": {"f": 3, "c": 1}.get(dtype.kind, 2)}

    with whole_file(path) as draft, _sidecar(draft, place_of(path)), gdal_session():
        try:
            with rasterio.open(
                draft,
                "w",
                driver="GTiff",
                width=window.width,
                height=window.height,
                count=len(names),
                dtype=dtype,
                nodata=nodata,
                tiled=True,
                rpcs=place.rpcs,
                **(packing if compressed else {"interleave": "band"}),
                bigtiff="if_safer",
                # Left to itself, GDAL marks the fourth of four 8-bit bands as alpha.
                photometric="rgb" if len(names) == 3 and dtype == np.uint8 else "minisblack",
                **located,
            ) as file:
                file.update_tags(**all_tags)
                file.descriptions = tuple(names)
                _describe_bands(file, like.source, origins, band_units)

                def write(values: np.ndarray, window: Window | None = None) -> None:
                    filled = np.ma.filled(values.astype(dtype, copy=False), nodata or 0)
                    if dtype.kind == "f" and not np.isnan(nodata or 0):
                        filled = np.where(np.isnan(filled), dtype.type(nodata), filled)
                    file.write(filled, window=window)
                    if nodata is None:
                        file.write_mask(~np.ma.getmaskarray(values).all(0), window=window)

                yield write
            # A failure to flush on closing, as on a full disk, is only logged.
            with rasterio.open(draft) as written:
                written.read(window=Window(window.width - 1, window.height - 1, 1, 1), masked=True)
        except RasterioError as error:
            raise OSError(str(error.__cause__ or error)) from error
