"""Keep OpenMP from giving torch fewer threads than it asked for."""

from __future__ import annotations

import ctypes

import cv2  # noqa: F401
import torch


def openmp() -> ctypes.CDLL | None:
    """Return the OpenMP runtime that torch is linked to, where it can be reached."""
    library = ctypes.CDLL(torch._C.__file__)
    return library if hasattr(library, "omp_set_dynamic") else None


def install() -> None:
    """Importing conda's OpenCV lets OpenMP shrink its teams on a busy machine.

    torch's convolutions then wait for ever, at a barrier, for a thread that was never started.
    """
    runtime = openmp()
    if runtime is not None:
        runtime.omp_set_dynamic(0)
