"""Sharing a batch among the processes of torchrun."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path
from typing import Any, Iterable

import torch.distributed

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.jobs.batches import Ranks


class TorchrunRanks(Ranks):
    """The processes that torchrun started, which are to write one ``output``."""

    def __init__(self, output: str | Path) -> None:
        self.output = str(output)
        self.rank, self.count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

    def own_device(self, device: str | None) -> str | None:
        if device is None and torch.cuda.is_available():
            return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
        return device

    def gather(self, outcomes: Iterable[tuple[int, Any]]) -> dict[int, Any]:
        # One rank may have a scene more to do, and a scene can take long.
        patience, joined = timedelta(days=1), torch.distributed.is_initialized()
        if not joined:
            torch.distributed.init_process_group("gloo", timeout=patience)
        group: Any = torch.distributed.new_group(backend="gloo", timeout=patience)
        parts: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(parts, (self.output, dict(outcomes)), group)
        torch.distributed.destroy_process_group(group if joined else None)
        if any(output != self.output for output, _ in parts):
            raise InputError(f"{self.output}: other ranks name another output; give every rank the same command")
        return {index: outcome for _, part in parts for index, outcome in part.items()}
