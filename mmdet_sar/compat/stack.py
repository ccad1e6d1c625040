"""Find out whether torch and the OpenMMLab packages import, and name the fix if they do not."""

from __future__ import annotations

import importlib
import importlib.util

from mmdet_sar.errors import StackError

LITE = "torch torchvision mmengine==0.10.7 mmcv-lite==2.1.0 mmdet==3.3.0 'setuptools<81'"
STACK = ("torch", "torchvision", "mmengine", "mmcv", "mmdet")
_PINS = {"mmengine": "mmengine==0.10.7", "mmcv": "mmcv-lite==2.1.0", "mmdet": "mmdet==3.3.0"}


def fix_for(package: str, error: BaseException) -> str:
    """Return the command that mends ``error``, raised by importing ``package``."""
    text = str(error)
    if "libGL" in text or "libgthread" in text or "libglib" in text or "libxcb" in text:
        return "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
    if "MMCV==" in text:
        return f"pip uninstall -y mmcv mmcv-full mmcv-lite && pip install {_PINS['mmcv']}"
    if "MMEngine==" in text:
        return f"pip install {_PINS['mmengine']}"
    if "pkg_resources" in text:
        return "pip install 'setuptools<81'"
    if "numpy" in text.lower() and not isinstance(error, ModuleNotFoundError):
        return "pip install 'numpy<2'"
    if package not in _PINS:
        return "pip install --force-reinstall torch torchvision"
    return f"pip install --force-reinstall {_PINS[package]}"


def check_stack() -> None:
    missing = [package for package in STACK if importlib.util.find_spec(package) is None]
    if missing:
        # Only what is absent is named, so that the fix cannot overwrite a compiled mmcv.
        wanted = LITE if set(_PINS) <= set(missing) else " ".join(_PINS.get(package, package) for package in missing)
        raise StackError(f"mmdet-sar needs {', '.join(missing)}. Fix: pip install {wanted}")
    for package in STACK:
        try:
            module = importlib.import_module(package)
        except Exception as error:
            cause = " ".join(str(error).split())
            raise StackError(f"{package} does not import ({cause}). Fix: {fix_for(package, error)}") from error
        if package == "mmdet" and int(module.__version__.split(".")[0]) < 3:
            raise StackError(f"mmdet {module.__version__} is too old. Fix: in a new environment, pip install {LITE}")
