"""Choosing bands by number, by name, or by what their names say that they hold."""

from __future__ import annotations

import re
from typing import Mapping, Sequence, Union

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import folded
from mmdet_sar_core.rasters.sources import Source

BAND_PRESETS = {"vnir": (29, 19, 6), "swir": (23, 11, 37)}
"""Colour triples of Tiangong-1's two hyperspectral imagers."""

Bands = Union[Sequence[Union[int, str]], str, None]

_POLARISATIONS = {"vv", "vh", "hh", "hv"}
_NOT_BACKSCATTER = re.compile(
    "angle|inc(idence|map|$)|elevation|^dem|mask|layover|shadow|phase|latitude|longitude|^coh"
)


def words_of(text: str | None) -> list[str]:
    return re.findall(r"[a-z]+0?", (text or "").lower())


def polarisation_of(name: str | None) -> str | None:
    return next((word.upper() for word in words_of(name) if word in _POLARISATIONS), None)


def is_auxiliary(name: str | None) -> bool:
    return any(_NOT_BACKSCATTER.search(word) for word in words_of(name))


def complex_pairs(names: Mapping[int, str | None]) -> list[int]:
    """List SNAP's ``i_`` bands, each followed by its ``q_`` band."""
    numbers = {folded(name): band for band, name in names.items() if name}
    real = [name for name in numbers if words_of(name)[:1] == ["i"] and f"q{name[1:]}" in numbers]
    return [numbers[f"{part}{name[1:]}"] for name in real for part in "iq"]


def _backscatter(names: Mapping[int, str | None]) -> list[int]:
    return complex_pairs(names) or [band for band, name in names.items() if not is_auxiliary(name)] or list(names)


def choose_bands(source: Source, wanted: Bands, everything: bool = False) -> list[int]:
    """Return band numbers from 1. By default they are those of backscatter, or with ``everything`` all."""
    names = dict(zip(range(1, source.count + 1), source.band_names or [None] * source.count))
    names.update({band: None for band in range(len(names) + 1, source.count + 1)})
    if not wanted:
        return list(names) if everything else _backscatter(names)
    chosen = []
    for each in BAND_PRESETS.get(wanted.lower(), [wanted]) if isinstance(wanted, str) else wanted:
        if not isinstance(each, str):
            if each not in names:
                raise InputError(f"{source.name}: has no band {each}; bands count from 1, and it has {source.count}")
            chosen.append(int(each))
            continue
        exact = [band for band, name in names.items() if folded(name or "") == folded(each)]
        partly = _backscatter({band: name for band, name in names.items() if folded(each) in words_of(name)})
        if not exact and not partly:
            known = ", ".join(filter(None, names.values())) or "not named"
            raise InputError(
                f"{source.name}: has no band {each}; its bands are {known}. "
                f"Use those names, numbers from 1, or {' or '.join(BAND_PRESETS)}"
            )
        chosen += exact[:1] or complex_pairs({band: names[band] for band in partly})[:2] or partly[:1]
    return chosen
