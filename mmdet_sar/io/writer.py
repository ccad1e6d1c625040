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

from mmdet_sar.io.atomic import check_output, check_suffix, whole_file
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.sources import gdal_session
from mmdet_sar.io.units import UNITS_TAG


def _nodata_for(dtype: np.dtype, stored: float | None) -> float | None:
    """Keep the source's value if ``dtype`` holds it. Integers without one get a mask instead."""
    if dtype.kind in "fc":
        return stored if stored is not None and not abs(stored) > float(np.finfo(dtype).max) else float("nan")
    limits = np.iinfo(dtype)
    return stored if stored is not None and limits.min <= stored <= limits.max and stored == int(stored) else None


@contextmanager
def create_raster(
    path: str | Path,
    like: Raster,
    dtype: Any,
    *,
    window: Window | None = None,
    band_names: Sequence[str | None] | None = None,
    units: str | None = None,
    tags: Mapping[str, str] | None = None,
    overwrite: bool = False,
    own_nodata: bool = False,
) -> Iterator[Callable[..., None]]:
    """Yield ``write(values, window=None)`` for (C, H, W) values, masked where they are nodata.

    The file covers ``like``, or its ``window``, with its georeferencing, nodata, tags and, unless
    ``band_names`` lists others, its bands. ``own_nodata`` is for values that the source's nodata value could be
    one of. The file appears only once the block has ended well.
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
    all_tags = {
        key: text for key, text in like.source.tags.items() if not (units and key.upper() in ("UNIT", UNITS_TAG))
    }
    all_tags.update({UNITS_TAG: units} if units else {}, **(tags or {}))

    with whole_file(path) as draft, gdal_session():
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
                compress="deflate",
                zlevel=1,
                predictor={"f": 3, "c": 1}.get(dtype.kind, 2),
                bigtiff="if_safer",
                # Left to itself, GDAL marks the fourth of four 8-bit bands as alpha.
                photometric="rgb" if len(names) == 3 and dtype == np.uint8 else "minisblack",
                **located,
            ) as file:
                file.update_tags(**{key: text for key, text in all_tags.items() if key not in ("ns", "bidx")})
                file.descriptions = tuple(names)

                def write(values: np.ndarray, window: Window | None = None) -> None:
                    file.write(np.ma.filled(values.astype(dtype, copy=False), nodata or 0), window=window)
                    if nodata is None:
                        file.write_mask(~np.ma.getmaskarray(values).all(0), window=window)

                yield write
            # A failure to flush on closing, as on a full disk, is only logged.
            with rasterio.open(draft) as written:
                written.read(window=Window(window.width - 1, window.height - 1, 1, 1), masked=True)
        except RasterioError as error:
            raise OSError(str(error.__cause__ or error)) from error
    # GDAL would trust the statistics and overviews of the file that was replaced.
    for sidecar in (".aux.xml", ".ovr", ".msk"):
        Path(f"{path}{sidecar}").unlink(missing_ok=True)
