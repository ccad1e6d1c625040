"""The orthonormal 2-D DCT-II and its inverse, as two matrix products each."""

from __future__ import annotations

import math

import torch
from torch import Tensor


def dct_matrix(size: int, like: Tensor) -> Tensor:
    """Return the (frequency, position) basis in the dtype and on the device of ``like``."""
    index = torch.arange(size, device=like.device)
    # Reduced by the cosine's period in integers, so float32 stays accurate on large maps.
    phase = (index[:, None] * (2 * index + 1)) % (4 * size)
    basis = torch.cos(phase.to(like.dtype) * (math.pi / 2) / size)
    return basis * ((index.clamp(max=1) + 1).to(like.dtype)[:, None] / size).sqrt()


def apply_separable(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Compute ``rows @ x @ columns.T`` on (N, C, H, W), copying in neither memory format."""
    n, c, h, w = x.shape
    if torch.jit.is_tracing():
        return rows @ x @ columns.T
    if x.is_contiguous():
        return torch.bmm(rows.expand(n * c, -1, -1), (x @ columns.T).flatten(0, 1)).unflatten(0, (n, c))
    pixels = torch.bmm(columns.expand(n * h, -1, -1), x.permute(0, 2, 3, 1).reshape(n * h, w, c))
    pixels = torch.bmm(rows.expand(n, -1, -1), pixels.view(n, h, -1))
    return pixels.view(n, len(rows), len(columns), c).permute(0, 3, 1, 2)


def dct2(x: Tensor) -> Tensor:
    """Transform (N, C, H, W) maps. Use float32 or wider: the DC term overflows float16."""
    return apply_separable(x, dct_matrix(x.shape[2], x), dct_matrix(x.shape[3], x))


def idct2(spectrum: Tensor) -> Tensor:
    """Invert :func:`dct2`."""
    height, width = spectrum.shape[2:]
    return apply_separable(spectrum, dct_matrix(height, spectrum).T, dct_matrix(width, spectrum).T)
