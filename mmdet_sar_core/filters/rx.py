"""The RX detector (Reed and Yu 1990): each spectrum's squared Mahalanobis distance from its background."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, Callable, Iterable, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

_SMALLEST_VARIANCE = 1e-11
_VALUES_IN_CACHE = 2**19


@lru_cache(maxsize=1)
def blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _in_chunks(function: Callable[[np.ndarray], Any], spectra: np.ndarray) -> list:
    """A core to each chunk is twice as fast as BLAS's own threads on products this narrow."""
    step, cores = (
        max(_VALUES_IN_CACHE // spectra.shape[1], 512),
        max((each["num_threads"] for each in blas().info()), default=1),
    )
    with blas().limit(limits=1), ThreadPoolExecutor(cores) as pool:
        return list(pool.map(function, (spectra[start : start + step] for start in range(0, len(spectra), step))))


def _moments(origin: np.ndarray, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = spectra.astype(np.float64)
    centred -= origin
    return np.ones(len(centred)) @ centred, centred.T @ centred


class Background(NamedTuple):
    """A mean spectrum, and the (bands, K) matrix that gives the K directions in which spectra vary a variance of 1."""

    mean: np.ndarray
    whitening: np.ndarray
    pixels: int

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> Background | None:
        """Measure (N, bands) spectra a block at a time. Constant and repeated bands add no direction."""
        count, total, products, origin = 0, 0.0, 0.0, None
        for block in filter(len, blocks):
            # Near the mean, so that the sums lose no digits.
            origin = block[len(block) // 2].astype(np.float64) if origin is None else origin
            count += len(block)
            for sums, squares in _in_chunks(partial(_moments, origin), block):
                total, products = total + sums, products + squares
        if origin is None:
            return None
        covariance = (products - np.outer(total, total) / count) / max(count - 1, 1)
        spread = np.sqrt(covariance.diagonal().clip(0))
        inverse = np.divide(1, spread, np.zeros_like(spread), where=spread > 0)
        # BLAS's threads would go on spinning into the next pass.
        with blas().limit(limits=1):
            variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
        live = variances > _SMALLEST_VARIANCE * max(variances[-1], 1)
        return cls(origin + total / count, inverse[:, None] * axes[:, live] / np.sqrt(variances[live]), count)

    def whiten(self, spectra: np.ndarray) -> np.ndarray:
        return (spectra - self.mean) @ self.whitening

    def score(self, spectra: np.ndarray) -> np.ndarray:
        # Unlike the covariance, this product loses only the root of the condition number, so float32 will do.
        dtype = np.promote_types(spectra.dtype, np.float32)
        mean, whitening = self.mean.astype(dtype), self.whitening.astype(dtype)
        remainder = np.einsum("b,bk->k", self.mean - mean, self.whitening).astype(dtype)

        def distances(chunk: np.ndarray) -> np.ndarray:
            centred = chunk.astype(dtype)
            centred -= mean
            white = centred @ whitening
            white -= remainder
            return np.einsum("nk,nk->n", white, white)

        return np.concatenate(_in_chunks(distances, spectra))
