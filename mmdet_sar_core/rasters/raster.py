"""The one raster reader: bands, validity, units and scene statistics, by window."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters import units as unit_rules
from mmdet_sar_core.rasters.arrays import ArraySource
from mmdet_sar_core.rasters.bands import Bands, choose_bands, complex_pairs, polarisation_of
from mmdet_sar_core.rasters.fill import Fill, impossible
from mmdet_sar_core.rasters.opening import open_source
from mmdet_sar_core.rasters.scaling import LEVELS_TAG, SceneLevels
from mmdet_sar_core.rasters.sources import Source
from mmdet_sar_core.rasters.unit_evidence import Reading, is_complex_pair, reading_of, unit_in, unit_in_tags

MAX_SIDE = 200_000
MAX_PIXELS = 4_000_000_000
MAX_BANDS = 4096
MAX_VALUES_PER_READ = 2**29
_SAMPLE_PIXELS = 2**21
_SAMPLE_GRID, _SAMPLE_SIDE = 16, 64
# More bands than this are a cube, whose bands share a unit.
_MOST_RADAR_BANDS = 8
# Up to here, one read costs less than those of the sample.
_KEPT_VALUES = 2**23


class Raster:
    """A file, product or array, opened for reading. Use it in a ``with`` block.

    Args:
        source: A path or an array.
        bands: Bands to read: numbers from 1, names, or a preset. By default all but alpha and those whose names
            show that they are not backscatter, and one if they are the same grey.
        units: ``intensity``, ``amplitude``, ``db`` or ``complex``. It wins over what the file says, unless the
            values contradict it.
        assumed_units: The unit to take if neither the file nor its values tell.
        as_stored: Take every band, and give the values no unit.
    """

    def __init__(
        self,
        source: str | Path | np.ndarray,
        bands: Bands = None,
        units: str | None = None,
        *,
        assumed_units: str | None = None,
        as_stored: bool = False,
    ) -> None:
        for each in filter(None, (units, assumed_units)):
            if each.lower() not in unit_rules.UNITS:
                raise InputError(f"units={each!r} is unknown; use one of {', '.join(unit_rules.UNITS)}")
        self.source: Source = ArraySource(source) if isinstance(source, np.ndarray) else open_source(source)
        self.name, self.height, self.width = self.source.name, self.source.height, self.source.width
        self.georeference = self.source.georeference
        self._whole: np.ma.MaskedArray | None = None
        self._paired = False
        try:
            self._check_header()
            self.bands = choose_bands(self.source, bands, as_stored)
            self._take_sample(may_be_grey=not bands)
            self._readings = (
                [Reading("amplitude")] * len(self.bands)
                if as_stored
                else self._read_units(units and units.lower(), assumed_units and assumed_units.lower())
            )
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

    def _of_bands(self, values: Sequence[Any]) -> list[Any]:
        return [values[band - 1] if len(values) == self.source.count else None for band in self.bands]

    @property
    def band_names(self) -> list[str | None]:
        names = self._of_bands(self.source.band_names)
        return list(map(polarisation_of, names[::2])) if self._paired else names

    @property
    def known_units(self) -> str | None:
        """The unit of the first band, if every band's is known."""
        return self._readings[0].units if all(reading.units for reading in self._readings) else None

    @property
    def band_units(self) -> list[str]:
        """Raises if neither the caller, the file nor the values tell."""
        for reading in self._readings:
            if reading.units is None:
                self.require_data()
                raise InputError(
                    f"{self.name}: {reading.remark}; pass --units {'|'.join(unit_rules.UNITS)} "
                    "(units=... in Python, or in a config's LoadSARRaster)"
                )
        return [str(reading.units) for reading in self._readings]

    @property
    def units(self) -> str:
        """The unit of the first band."""
        return self.band_units[0]

    @property
    def units_in_words(self) -> str:
        told = (
            f"{unit} ({each.remark})" if each.remark else unit for unit, each in zip(self.band_units, self._readings)
        )
        return " and ".join(dict.fromkeys(told))

    @property
    def noise_floors(self) -> np.ndarray:
        """(C, 1, 1): about what was subtracted from each band's intensity, and is put back for the networks."""
        return np.array([reading.floor for reading in self._readings], np.float32)[:, None, None]

    @property
    def is_surely_radar(self) -> bool:
        return self.known_units in ("db", "complex", "intensity") or any(map(polarisation_of, self.band_names))

    @property
    def is_radar(self) -> bool:
        """The one choice between radar and optical scaling. An 8-bit picture has been scaled for the eye already."""
        return self.source.dtype != np.uint8 and (self.count < 3 or self.is_surely_radar)

    @cached_property
    def own_levels(self) -> SceneLevels:
        self.require_data()
        return SceneLevels.measure(self._amplitude(self._in_units(self._sample[..., None])))

    @cached_property
    def levels(self) -> SceneLevels:
        """Statistics of the scene. A tile that was cut from one carries them in a tag, while its values stand."""
        tag = self.source.tags.get(LEVELS_TAG)
        return (
            tag and SceneLevels.from_tag(tag, [band - 1 for band in self.bands], self.own_levels)
        ) or self.own_levels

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
        """Return (C, H, W) values in each band's unit, masked wherever there is no data. They may be a view."""
        whole = Window(0, 0, self.width, self.height)
        window = window or whole
        left, top, width, height = window.flatten()
        if min(left, top) < 0 or left + width > self.width or top + height > self.height:
            raise InputError(f"{self.name}: {window} reaches outside its {self.width}×{self.height} pixels")
        block = self._read_stored(window)
        for value in self._fill.anywhere:
            block.mask |= block.data == value
        if self._fill.may_be_in(block.data):
            reach = self._fill.reach
            around = Window(left - reach, top - reach, width + 2 * reach, height + 2 * reach).intersection(whole)
            found = self._fill.within((block if around == window else self._read_stored(around)).data)
            block.mask |= found[top - around.row_off :, left - around.col_off :][:height, :width]
        return self._in_units(block)

    def read_amplitude(self, window: Window | None = None) -> np.ndarray:
        return self.as_amplitude(self.read(window))

    def as_amplitude(self, block: np.ma.MaskedArray) -> np.ndarray:
        """Return (H, W, C) amplitude with 0 for nodata: uint8 from 8-bit amplitude, else float32."""
        if block.dtype == np.uint8 and set(self.band_units) == {"amplitude"}:
            return np.array(block.filled(0).transpose(1, 2, 0), order="C")
        return np.ascontiguousarray(self._amplitude(block).transpose(1, 2, 0))

    def as_intensity(self, block: np.ma.MaskedArray) -> np.ndarray:
        """Return (C, H, W) float32 intensity above the ``noise_floors``, with 0 for nodata."""
        return self._converted(unit_rules.to_intensity, block)

    def _amplitude(self, block: np.ma.MaskedArray) -> np.ndarray:
        return self._converted(unit_rules.to_amplitude, block)

    def _converted(self, convert: Callable[..., np.ndarray], block: np.ma.MaskedArray) -> np.ndarray:
        units, block = self.band_units, block + self.noise_floors if self.noise_floors.any() else block
        return convert(block, units[0]) if len(set(units)) == 1 else np.stack(list(map(convert, block, units)))

    def strips(self, rows: int | None = None) -> Iterator[Window]:
        """Cover the raster with full-width windows, by default of bounded size."""
        rows = rows or max(1, 2**23 // (self.width * len(self.bands)))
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

    def _take_sample(self, may_be_grey: bool) -> None:
        """Find the fill, and keep (C, N) values without it: a small raster whole, a grid of patches of a large one."""
        pixels = self.height * self.width
        is_small = pixels <= _SAMPLE_PIXELS and pixels * len(self.bands) <= 2**26
        if is_small or pixels * len(self.bands) <= _KEPT_VALUES:
            self._whole = self._read_stored(Window(0, 0, self.width, self.height))
        if is_small and self._whole is not None:
            sample = self._whole.reshape(len(self.bands), -1)
        else:
            windows = self.patches(_SAMPLE_SIDE if len(self.bands) <= 16 else _SAMPLE_SIDE // 4, _SAMPLE_GRID)
            sample = np.ma.concatenate([self._read_stored(each).reshape(len(self.bands), -1) for each in windows], 1)
        # In a plain 8-bit picture, black is a value.
        self._fill = Fill.of(sample, zero=self.source.dtype != np.uint8 or bool(self.georeference))
        sample = self._data_in(sample)
        if not is_small and sample.shape[1] < _SAMPLE_SIDE**2:
            # The grid all but missed the data, which may be one small island.
            parts = (self._data_in(self._read_stored(strip).reshape(len(self.bands), -1)) for strip in self.strips())
            sample = np.ma.concatenate([part[:, :: 1 + part.size // 2**16].copy() for part in parts], 1)
        if may_be_grey and len(self.bands) == 3 and (sample.data[1:] == sample.data[0]).all():
            self.bands, sample = self.bands[:1], sample[:1]
            self._whole = None if self._whole is None else self._whole[:1]
        self._sample = sample

    def _data_in(self, sample: np.ma.MaskedArray) -> np.ma.MaskedArray:
        missing = np.ma.getmaskarray(sample)
        for value in self._fill.values:
            marked = sample.data == value
            missing = missing | (marked if value in self._fill.anywhere else marked.all(0))
        empty, sample = missing.all(0), np.ma.MaskedArray(sample.data, missing)
        return sample[:, ~empty] if empty.any() else sample

    def _read_units(self, asked: str | None, assumed: str | None) -> list[Reading]:
        source, names = self.source, self._of_bands(self.source.band_names)
        if source.dtype.kind == "c":
            return [Reading(asked or "complex")] * len(self.bands)
        stated = [
            unit_in(unit)
            or unit_in_tags(tags or {})
            or ("db" if unit_in(name) == "db" else None)
            or unit_in_tags(source.tags)
            for unit, tags, name in zip(self._of_bands(source.band_units), self._of_bands(source.band_tags), names)
        ]
        if self._are_pairs(asked, assumed, stated, names):
            self._paired = True
            return [Reading("complex")] * self.count
        # Earth Engine's linear collection has bare polarisations beside the angle.
        linear = "intensity" if "angle" in source.band_names and source.dtype.kind == "f" else None
        asked, assumed = (None if each == "complex" else each for each in (asked, assumed or linear))

        def read(band: int, values: Any, assumed: str | None) -> Reading:
            return reading_of(values.compressed(), [asked, stated[band], unit_in(names[band])], assumed)

        if len(self.bands) > _MOST_RADAR_BANDS:
            return [Reading(asked) if asked else read(0, self._sample, assumed)] * len(self.bands)
        readings = [read(band, values, assumed) for band, values in enumerate(self._sample)]
        # Bright VV in dB may be half positive, while VH beside it shows the unit.
        shown = next((reading.units for reading in readings if reading.units == "db"), None)
        return [
            read(band, values, shown) if not reading.units and shown and values.min() < 0 else reading
            for band, (reading, values) in enumerate(zip(readings, self._sample))
        ]

    def _are_pairs(self, asked: str | None, assumed: str | None, stated: list, names: list) -> bool:
        if complex_pairs(dict(zip(self.bands, names))) == self.bands or (
            asked is None and not any(stated) and is_complex_pair(self._sample)
        ):
            return True
        claimed = asked == "complex" or (assumed == "complex" and not any(stated) and len(self.bands) % 2 == 0)
        if asked == "complex" and len(self.bands) % 2:
            raise InputError(
                f"{self.name}: --units complex needs real and imaginary bands in pairs, not {len(self.bands)}; "
                "choose them with --bands"
            )
        # Real and imaginary parts take both signs about equally.
        return claimed and (self._sample.shape[1] < _SAMPLE_SIDE or 0.2 < (self._sample < 0).mean() < 0.8)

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
        missing = impossible(block.data)
        if missing is not False:
            block.mask |= missing
        return block

    def _in_units(self, block: np.ma.MaskedArray) -> np.ma.MaskedArray:
        if self._paired:
            missing, parts = np.ma.getmaskarray(block), block.filled(0).astype(np.float32)
            # With a nodata value of 0, one part alone has it by chance.
            join = np.logical_and if self.source.nodata == 0 else np.logical_or
            return np.ma.MaskedArray(parts[0::2] + 1j * parts[1::2], join(missing[0::2], missing[1::2]))
        if block.dtype.kind == "c":
            return unit_rules.from_complex(block, self.units)
        divisors = np.array([reading.divisor for reading in self._readings], np.float32)[:, None, None]
        if (divisors != 1).any():
            return np.ma.MaskedArray(block.data / divisors, block.mask)
        if all(reading.wrapped for reading in self._readings) and block.data.min() < -1000:
            return np.ma.MaskedArray(
                np.where(block.data < -1000, block.data, block.data.clip(0)).view(np.uint16), block.mask
            )
        return block
