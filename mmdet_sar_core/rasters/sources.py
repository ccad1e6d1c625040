"""Stored pixels, before any meaning is given to them."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.geo.georeference import Georeference


@dataclass
class Source:
    """What a file says about itself. Bands count from 1, and alpha is not one of them."""

    name: str
    height: int
    width: int
    count: int
    dtype: np.dtype
    nodata: float | None = None
    georeference: Georeference = field(default_factory=Georeference)
    tags: dict[str, str] = field(default_factory=dict)
    band_names: Sequence[str | None] = ()
    band_units: Sequence[str | None] = ()
    band_tags: Sequence[dict[str, str]] = ()
    files: Sequence[str] = ()
    notes: Sequence[str] = ()

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        """Return (C, H, W) values, masked where the file marks them as missing."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the file."""


class StackedSource(Source):
    """Files of one band each and of one size, as the bands of one scene."""

    def __init__(self, name: str, parts: Sequence[Source], **known: Any) -> None:
        self._parts, first = parts, parts[0]
        for part in parts:
            if (part.height, part.width) != (first.height, first.width):
                raise InputError(f"{part.name}: differs in size from {first.name}; download or export {name} again")
        known = {
            "nodata": first.nodata,
            "georeference": first.georeference,
            "band_units": [part.band_units[0] for part in parts],
            "files": [name, *(file for part in parts for file in part.files)],
            **known,
        }
        dtype = np.result_type(*(part.dtype for part in parts))
        super().__init__(name, first.height, first.width, len(parts), dtype, **known)
        self._readers = ThreadPoolExecutor(len(parts))

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        # Side by side, since inflating a zipped band takes longer than all else.
        distinct = sorted(set(bands))
        blocks = dict(zip(distinct, self._readers.map(lambda band: self._parts[band - 1].read([1], window), distinct)))
        values = np.concatenate([blocks[band].data for band in bands], dtype=self.dtype)
        return np.ma.MaskedArray(values, np.concatenate([blocks[band].mask for band in bands]))

    def close(self) -> None:
        self._readers.shutdown()
        for part in self._parts:
            part.close()
