"""Watch what layers take and give."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Iterable, Iterator

from torch import Tensor, nn


@contextmanager
def recording(modules: Iterable[nn.Module]) -> Iterator[dict[nn.Module, tuple[Any, Any]]]:
    """Yield a dictionary that gets each module's last inputs and output."""
    seen: dict[nn.Module, tuple[Any, Any]] = {}

    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        # The next layer may work in place.
        seen[module] = (inputs, output.clone() if isinstance(output, Tensor) else output)

    with ExitStack() as handles:
        for module in modules:
            handles.enter_context(module.register_forward_hook(record))
        yield seen
