"""TransDeno inside a feature pyramid, or after any neck."""

from __future__ import annotations

from typing import Any, Sequence

import torch.nn.functional as F
from mmdet.models.necks import FPN
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmdet_sar.models.layers import TransDeno
from mmdet_sar_core.errors import InputError


class LevelDenoisers(nn.ModuleDict):
    """One TransDeno for each chosen level; ``settings`` is shared, or a list with one a level."""

    def __init__(self, levels: Sequence[int], settings: dict | Sequence[dict] | None) -> None:
        each = [settings or {}] * len(levels) if settings is None or isinstance(settings, dict) else list(settings)
        if len(each) != len(levels):
            raise InputError(f"transdeno lists {len(each)} settings for levels={levels}; give one for each level")
        super().__init__({str(level): TransDeno(**options) for level, options in zip(levels, each)})

    def check_levels(self, available: int) -> None:
        if any(not 0 <= int(level) < available for level in self):
            raise InputError(
                f"levels=({', '.join(self)}) count the neck's outputs from 0, finest first; "
                f"choose from 0 to {available - 1}"
            )

    def forward(self, level: int, x: Tensor) -> Tensor:
        return self[str(level)](x) if str(level) in self else x


@MODELS.register_module()
class TransDenoFPN(FPN):
    """An FPN that denoises after each top-down merge. It takes FPN's arguments and checkpoints.

    Args:
        levels: Outputs to denoise, from 0, finest first. With ``start_level=1``, 0 and 1 are P3 and P4.
        transdeno: Arguments of :class:`TransDeno`, or a list of them with one for each level.
    """

    def __init__(
        self, *args: Any, levels: Sequence[int] = (0, 1), transdeno: dict | Sequence[dict] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.denoisers = LevelDenoisers(levels, transdeno)
        self.denoisers.check_levels(len(self.lateral_convs))

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        # FPN has no hook between a merge and the next, and the denoised map must feed the level below.
        merged: list[Tensor] = []
        for level in reversed(range(len(self.lateral_convs))):
            x = self.lateral_convs[level](inputs[self.start_level + level])
            if merged:
                size = {} if "scale_factor" in self.upsample_cfg else {"size": x.shape[2:]}
                x = x + F.interpolate(merged[0], **size, **self.upsample_cfg)
            merged.insert(0, self.denoisers(level, x))
        outputs = [conv(x) for conv, x in zip(self.fpn_convs, merged)]

        first_source = {"on_input": inputs[self.backbone_end_level - 1], "on_lateral": merged[-1]}
        for level in range(len(merged), self.num_outs):
            x = outputs[-1]
            if not self.add_extra_convs:
                outputs.append(F.max_pool2d(x, 1, stride=2))
            elif level == len(merged):
                outputs.append(self.fpn_convs[level](first_source.get(self.add_extra_convs, x)))
            else:
                outputs.append(self.fpn_convs[level](x.relu() if self.relu_before_extra_convs else x))
        return tuple(outputs)


@MODELS.register_module()
class TransDenoNeck(BaseModule):
    """Denoise chosen outputs of any neck. Checkpoints of the bare neck load into it.

    Args:
        neck: Config of the wrapped neck, or a list of them to run in turn.
        levels: Outputs to denoise, from 0, finest first.
        transdeno: Arguments of :class:`TransDeno`, or a list of them with one for each level.
    """

    def __init__(
        self,
        neck: dict | Sequence[dict],
        levels: Sequence[int] = (0, 1),
        transdeno: dict | Sequence[dict] | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.neck = MODELS.build(neck)
        self.denoisers = LevelDenoisers(levels, transdeno)

    def forward(self, *inputs: Any) -> tuple[Tensor, ...]:
        outputs = self.neck(*inputs)
        self.denoisers.check_levels(len(outputs))
        return tuple(self.denoisers(level, x) for level, x in enumerate(outputs))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        own = (f"{prefix}neck.", f"{prefix}denoisers.")
        for key in [key for key in state_dict if key.startswith(prefix) and not key.startswith(own)]:
            state_dict[f"{prefix}neck.{key[len(prefix) :]}"] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *args)
