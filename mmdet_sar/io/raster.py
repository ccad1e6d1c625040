"""The one raster reader: bands, validity, units and scene statistics, by window."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np
from rasterio.windows import Window
from scipy import ndimage

from mmdet_sar.errors import InputError
from mmdet_sar.io import units as unit_rules
from mmdet_sar.io.scaling import LEVELS_TAG, SceneLevels
from mmdet_sar.io.sources import ArraySource, Source, open_source

MAX_SIDE = 200_000
MAX_PIXELS = 4_000_000_000
MAX_BANDS = 4096
MAX_VALUES_PER_READ = 2**29
_SAMPLE_PIXELS = 2**21
_SAMPLE_GRID, _SAMPLE_SIDE = 16, 64
_FILL_RUN = 9
BAND_PRESETS = {"vnir": (29, 19, 6), "swir": (23, 11, 37)}
"""Colour triples of Tiangong-1's two hyperspectral imagers."""


class Raster:
    """A file or array, opened for reading. Use it in a ``with`` block.

    Args:
        source: A path or an array.
        bands: Bands to read, counted from 1, or a preset. By default all but alpha, and one if they are the same grey.
        units: ``intensity``, ``amplitude``, ``db`` or ``complex``. It wins over what the file says.
    """

    def __init__(
        self, source: str | Path | np.ndarray, bands: Sequence[int] | str | None = None, units: str | None = None
    ) -> None:
        if isinstance(bands, str):
            if bands.lower() not in BAND_PRESETS:
                raise InputError(f"bands={bands!r} is unknown; list band numbers, or use {' or '.join(BAND_PRESETS)}")
            bands = BAND_PRESETS[bands.lower()]
        if units is not None and units.lower() not in unit_rules.UNITS:
            raise InputError(f"units={units!r} is unknown; use one of {', '.join(unit_rules.UNITS)}")
        self.source: Source = ArraySource(source) if isinstance(source, np.ndarray) else open_source(source)
        self.name, self.height, self.width = self.source.name, self.source.height, self.source.width
        self.georeference = self.source.georeference
        self.bands = list(bands or range(1, self.source.count + 1))
        self._whole: np.ma.MaskedArray | None = None
        self._paired = self._zero_is_fill = False
        try:
            self._check_header()
            self._interpret(units and units.lower(), may_be_grey=not bands)
        except BaseException:
            self.source.close()
            raise

    def __enter__(self) -> Raster:
        return self

    def __exit__(self, *error: object) -> None:
        self.source.close()

    @property
    def count(self) -> int:
        """The number of bands that :meth:`read` returns."""
        return len(self.bands) // 2 if self._paired else len(self.bands)

    @property
    def band_names(self) -> list[str | None]:
        names = self.source.band_names
        if self._paired or len(names) != self.source.count:
            return [None] * self.count
        return [names[band - 1] for band in self.bands]

    @property
    def units(self) -> str:
        """The unit of the values. Raises if neither the caller, the file nor the values tell."""
        if self.known_units is None:
            self.require_data()
            doubt = (
                "amplitude or intensity"
                if self._sample.min() >= 0
                else "dB, signed samples or noise-subtracted intensity"
            )
            raise InputError(
                f"{self.name}: its values could be {doubt}, and the file does not say; "
                f"pass --units {'|'.join(unit_rules.UNITS)} (units=... in Python, or in a config's LoadSARRaster)"
            )
        return self.known_units

    @cached_property
    def levels(self) -> SceneLevels:
        """Statistics of the scene. A tile that was cut from one carries them in a tag."""
        if LEVELS_TAG in self.source.tags:
            return SceneLevels.from_tag(self.source.tags[LEVELS_TAG]).select([band - 1 for band in self.bands])
        self.require_data()
        return SceneLevels.measure(unit_rules.to_amplitude(self._in_units(self._sample), self.units))

    @property
    def has_data(self) -> bool:
        return bool(self._sample.size)

    @property
    def band_cover(self) -> np.ndarray:
        """For each stored band, how many of the sampled pixels have data."""
        missing = np.ma.getmaskarray(self._sample)
        return missing.shape[1] - (missing.sum(1) if missing.any() else np.zeros(len(missing), int))

    def require_data(self) -> None:
        if not self.has_data:
            raise InputError(f"{self.name}: every pixel is nodata; check the export, or choose other --bands")

    def read(self, window: Window | None = None) -> np.ma.MaskedArray:
        """Return (C, H, W) values in the file's unit, masked wherever there is no data. They may be a view."""
        whole = Window(0, 0, self.width, self.height)
        window = window or whole
        left, top, width, height = window.flatten()
        if min(left, top) < 0 or left + width > self.width or top + height > self.height:
            raise InputError(f"{self.name}: {window} reaches outside its {self.width}×{self.height} pixels")
        block = self._read_stored(window)
        if self._zero_is_fill and not block.data[0].all() and not block.data.any(0).all():
            block.mask |= self._zero_fill(window, whole)
        return self._in_units(block)

    def read_amplitude(self, window: Window | None = None) -> np.ndarray:
        return self.as_amplitude(self.read(window))

    def as_amplitude(self, block: np.ma.MaskedArray) -> np.ndarray:
        """Return (H, W, C) amplitude with 0 for nodata: uint8 from 8-bit amplitude, else float32."""
        as_stored = block.dtype == np.uint8 and self.units == "amplitude"
        amplitude = block.filled(0) if as_stored else unit_rules.to_amplitude(block, self.units)
        return np.array(amplitude.transpose(1, 2, 0), order="C")

    def strips(self) -> Iterator[Window]:
        """Cover the raster with full-width windows of bounded size."""
        rows = max(1, 2**23 // (self.width * len(self.bands)))
        for top in range(0, self.height, rows):
            yield Window(0, top, self.width, min(rows, self.height - top))

    def patches(self, side: int, count: int) -> Iterator[Window]:
        """Spread up to ``count`` by ``count`` squares evenly over the raster."""
        height, width = min(side, self.height), min(side, self.width)
        for top in np.linspace(0, self.height - height, min(count, -(-self.height // side))).astype(int).tolist():
            for left in np.linspace(0, self.width - width, min(count, -(-self.width // side))).astype(int).tolist():
                yield Window(left, top, width, height)

    def _check_header(self) -> None:
        count = self.source.count
        if max(self.height, self.width) > MAX_SIDE or self.height * self.width > MAX_PIXELS or count > MAX_BANDS:
            raise InputError(
                f"{self.name}: its header claims {self.width:,}×{self.height:,} pixels in {count:,} band(s), past the "
                f"limits of {MAX_SIDE:,} a side, {MAX_PIXELS:,} pixels and {MAX_BANDS:,} bands; repair or split it"
            )
        for band in self.bands:
            if band not in range(1, count + 1):
                raise InputError(f"{self.name}: has no band {band}; bands count from 1, and it has {count}")

    def _interpret(self, units: str | None, may_be_grey: bool) -> None:
        source = self.source
        if may_be_grey and len(self.bands) == 3 and (np.diff(self._sample.filled(0), axis=0) == 0).all():
            self.bands, self._sample = self.bands[:1], self._sample[:1]
            self._whole = None if self._whole is None else self._whole[:1]

        self.known_units = (
            units
            or ("complex" if source.dtype.kind == "c" else None)
            or unit_rules.stated_units(
                source.band_units[band - 1] for band in self.bands if source.band_units[band - 1 :]
            )
            or unit_rules.stated_units(text for key, text in source.tags.items() if key.upper() in ("UNIT", "UNITS"))
            or ("complex" if unit_rules.is_complex_pair(self._sample) else None)
            or self._units_by_name_and_value()
        )
        self._paired = self.known_units == "complex" and source.dtype.kind != "c"
        if self._paired and len(self.bands) % 2:
            raise InputError(
                f"{self.name}: --units complex needs real and imaginary bands in pairs, not {len(self.bands)}; "
                "choose them with --bands"
            )
        self._zero_is_fill = self._may_have_zero_fill()

    def _units_by_name_and_value(self) -> str | None:
        evident = unit_rules.evident_units(self._sample)
        # A band keeps its name through a conversion to dB, so negative values outweigh the name.
        return evident if evident == "db" else unit_rules.stated_units(self.band_names) or evident

    def _may_have_zero_fill(self) -> bool:
        """In a plain 8-bit picture black is a value; a file with a nodata tag has said what is not."""
        return self.source.nodata is None and (self.source.dtype != np.uint8 or bool(self.georeference))

    @cached_property
    def _sample(self) -> np.ma.MaskedArray:
        """(C, N) stored values, none if all are nodata: a small raster whole, a grid of patches of a large one."""
        if self.height * self.width <= _SAMPLE_PIXELS and self.height * self.width * len(self.bands) <= 2**26:
            self._whole = self._read_stored(Window(0, 0, self.width, self.height))
            sample = self._whole.reshape(len(self.bands), -1)
            return sample if self._holds_data(sample).any() else sample[:, :0]
        windows = self.patches(_SAMPLE_SIDE if len(self.bands) <= 16 else _SAMPLE_SIDE // 4, _SAMPLE_GRID)
        sample = np.ma.concatenate([self._data_pixels(window) for window in windows], 1)
        if sample.shape[1] >= _SAMPLE_SIDE**2:
            return sample
        # The grid all but missed the data, which may be one small island.
        parts = (self._data_pixels(strip) for strip in self.strips())
        return np.ma.concatenate([part[:, :: 1 + part.size // 2**16].copy() for part in parts], 1)

    def _holds_data(self, block: np.ma.MaskedArray) -> np.ndarray:
        return np.asarray(block.filled(0).any(0) if self._may_have_zero_fill() else ~block.mask.all(0))

    def _data_pixels(self, window: Window) -> np.ma.MaskedArray:
        block = self._read_stored(window)
        return block[:, self._holds_data(block)]

    def _read_stored(self, window: Window) -> np.ma.MaskedArray:
        if self._whole is not None:
            part = self._whole[(slice(None), *window.toslices())]
            return np.ma.MaskedArray(part.data, part.mask.copy("K"))
        if window.height * window.width * len(self.bands) > MAX_VALUES_PER_READ:
            raise InputError(
                f"{self.name}: {window.width:,}×{window.height:,} pixels in {len(self.bands)} band(s) is past the "
                f"limit of {MAX_VALUES_PER_READ:,} values in one read; cut it with `mmdet-sar data tile`"
            )
        block = self.source.read(self.bands, window)
        if block.dtype.kind in "fc":
            block.mask |= ~np.isfinite(block.data)
        return block

    def _zero_fill(self, window: Window, whole: Window) -> np.ndarray:
        """Find untagged fill: zeros in a straight run. A lone zero is only a dark sample."""
        left, top, width, height = window.flatten()
        reach = _FILL_RUN - 1
        around = Window(left - reach, top - reach, width + 2 * reach, height + 2 * reach).intersection(whole)
        zero = ~self._read_stored(around).data.any(0)
        fill = np.zeros_like(zero)
        for axis in (0, 1):
            # Past the raster's edge counts as zero, so that a thin or slanted border is found whole.
            padded = np.pad(zero, [(reach, reach) if each == axis else (0, 0) for each in (0, 1)], constant_values=True)
            runs = ndimage.maximum_filter1d(ndimage.minimum_filter1d(padded, _FILL_RUN, axis), _FILL_RUN, axis)
            fill |= runs[reach:-reach] if axis == 0 else runs[:, reach:-reach]
        return fill[top - around.row_off :, left - around.col_off :][:height, :width]

    def _in_units(self, block: np.ma.MaskedArray) -> np.ma.MaskedArray:
        if not self._paired:
            return unit_rules.from_complex(block, self.units) if block.dtype.kind == "c" else block
        parts, missing = block.filled(0).astype(np.float32), np.ma.getmaskarray(block)
        return np.ma.MaskedArray(parts[0::2] + 1j * parts[1::2], missing[0::2] | missing[1::2])
