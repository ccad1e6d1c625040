"""Muon (Jordan et al. 2024), which reaches a given loss in fewer steps than AdamW. torch's own takes no kernels."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.registry import OPTIMIZERS
from torch import Tensor

from mmdet_sar.running.devices import cpu_has_bf16


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by five Newton-Schulz steps."""
    wide = matrix.T if len(matrix) > matrix.shape[1] else matrix
    x = (wide / (wide.norm() + 1e-12)).to(torch.bfloat16 if matrix.is_cuda or cpu_has_bf16() else torch.float32)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x if wide is matrix else x.T).to(matrix.dtype)


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Muon for kernels and matrices, scaled to take AdamW's rates (Liu et al. 2025), and AdamW for the rest."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        held = {}
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= 16:
                    state = self.state[weight]
                    # AdamW wants a step count in every state that it loads.
                    state.setdefault("step", torch.zeros(()))
                    momentum = state.setdefault("exp_avg", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
                    direction = orthogonalised(weight.grad.lerp(momentum, 0.95).flatten(1))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(direction.reshape(weight.shape), alpha=-0.2 * group["lr"] * max(direction.shape) ** 0.5)
                    held[weight], weight.grad = weight.grad, None
        loss = super().step(closure)
        for weight, gradient in held.items():
            weight.grad = gradient
        return loss
