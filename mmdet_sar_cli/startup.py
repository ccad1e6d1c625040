"""Start the commands that need no model without loading torch."""

from __future__ import annotations

import importlib.util
import sys


def skip_registration() -> None:
    """Make the library's modules importable without running the ``__init__`` files that load mmdet."""
    try:
        importlib.import_module("cv2")
    except ImportError:
        # OpenCV comes with the stack. The full import names the fix.
        return
    for name in ("mmdet_sar", "mmdet_sar.datasets", "mmdet_sar.models", "mmdet_sar.models.anomaly", "mmdet_sar.apis"):
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if spec is not None:
            sys.modules[name] = importlib.util.module_from_spec(spec)
