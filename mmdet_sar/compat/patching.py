"""The one way in which library functions are wrapped."""

from __future__ import annotations

import functools
import inspect
import sys
from contextlib import contextmanager
from typing import Any, Callable, Iterator
from unittest import mock

_PATCHED_PACKAGES = ("mmengine", "mmcv", "mmdet")


def rebind(original: Any, replacement: Any) -> None:
    """Replace a function in every OpenMMLab module that has imported it by name."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _PATCHED_PACKAGES and module is not None:
            for attribute, value in list(vars(module).items()):
                if value is original:
                    setattr(module, attribute, replacement)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Route calls of a module's function or a class's method to ``wrapper(original, *args, **kwargs)``."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    if not inspect.isclass(owner):
        rebind(original, patched)
    elif isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod)):
        setattr(owner, name, staticmethod(patched))
    else:
        setattr(owner, name, patched)


@contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """As :func:`wrap`, for the length of a block, and only in ``owner`` itself."""
    original = getattr(owner, name)
    with mock.patch.object(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs)):
        yield
