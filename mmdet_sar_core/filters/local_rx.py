"""RX against each pixel's own surroundings."""

from __future__ import annotations

import numpy as np

_RIDGE = 1e-9
_VALUES_AT_ONCE = 2**18


def _window(centres: np.ndarray, side: int, length: int) -> np.ndarray:
    """At an edge a window moves inwards and keeps its size, as in Spectral Python."""
    return (centres - side // 2).clip(0, length - side)[:, None] + np.arange(side)


def local_rx(white: np.ndarray, valid: np.ndarray, area: tuple[slice, slice], inner: int, outer: int) -> np.ndarray:
    """Score the ``area`` of an (H, W, K) whitened cube against the valid pixels between two windows."""
    height, width, depth = white.shape
    # With a leading 1, one product gives the count, the sums and the sums of products.
    table = np.dstack([np.ones((height, width)), white]).reshape(height * width, depth + 1)
    table[~valid.ravel()] = 0
    pixels, diagonal = np.arange(height * width).reshape(height, width)[area], np.arange(1, depth + 1)
    step, scores = max(_VALUES_AT_ONCE // (outer**2 * (depth + 1)), 1), []
    for chunk in np.split(pixels.ravel(), range(step, pixels.size, step)):
        sides, guarded = [], []
        for centres, length in ((chunk // width, height), (chunk % width, width)):
            around, guard = _window(centres, outer, length), _window(centres, inner, length)
            sides.append(around)
            guarded.append((around >= guard[:, :1]) & (around <= guard[:, -1:]))
        ring = ~(guarded[0][:, :, None] & guarded[1][:, None])
        samples = table[(sides[0][:, :, None] * width + sides[1][:, None])[ring].reshape(len(chunk), -1)]
        moments = np.zeros((len(chunk), depth + 2, depth + 2))
        moments[:, :-1, :-1] = samples.transpose(0, 2, 1) @ samples
        count = moments[:, 0, 0].copy()
        freedom, moments[:, 0, 0] = np.maximum(count - 1, 1), np.maximum(count, 1)
        # Beside nodata there may be fewer samples than directions; the scene's own variance then fills in.
        moments[:, diagonal, diagonal] += (freedom * (_RIDGE + (1 - count / (depth + 1)).clip(0)))[:, None]
        # Bordered by the pixel, the factor's last row is its offset from the mean, whitened.
        moments[:, -1, :-1], moments[:, -1, -1] = table[chunk], 1e200
        scores.append(np.square(np.linalg.cholesky(moments)[:, -1, 1:-1]).sum(1) * freedom)
    return np.concatenate(scores).reshape(pixels.shape)
