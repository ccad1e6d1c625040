"""The paper's head: an MLP to learn by, a Gaussian density to score by, and Grad-CAM to locate by."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class GaussianDensityHead(nn.Module):
    """Score an image by the Mahalanobis distance of its pooled features from those of normal images."""

    centre: Tensor
    whitening: Tensor

    def __init__(self, in_channels: int = 512, hidden: Sequence[int] = (512, 128)) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in zip((in_channels, *hidden), (*hidden, 2)))
        self.register_buffer("centre", torch.zeros(in_channels))
        self.register_buffer("whitening", torch.eye(in_channels))

    def embed(self, features: Sequence[Tensor]) -> Tensor:
        return features[-1].mean((2, 3))

    def classify(self, x: Tensor) -> list[Tensor]:
        """Return each layer's output. The last is the logits of normal and anomalous."""
        outputs = [self.layers[0](x)]
        for layer in self.layers[1:]:
            outputs.append(layer(outputs[-1].relu()))
        return outputs

    def loss(self, features: Sequence[Tensor], anomalous: Tensor, masks: Tensor) -> dict[str, Tensor]:
        logits = self.classify(self.embed(features))[-1]
        accuracy = (logits.argmax(1) == anomalous).float().mean()
        return {"loss_cls": F.cross_entropy(logits, anomalous.long()), "acc": 100 * accuracy}

    def fit(self, embeddings: Tensor) -> None:
        """Fit the density. Shrinkage keeps it invertible with fewer images than features."""
        from sklearn.covariance import ledoit_wolf

        samples = embeddings.double().cpu().numpy()
        variances, axes = np.linalg.eigh(ledoit_wolf(samples)[0])
        self.centre.copy_(torch.from_numpy(samples.mean(0)))
        self.whitening.copy_(torch.from_numpy(axes / np.sqrt(variances.clip(1e-12))))

    def grad_cam(self, features: Sequence[Tensor]) -> Tensor:
        """Weigh the last map by the anomalous logit's gradient, worked by hand so that it needs no autograd."""
        hidden = self.classify(self.embed(features))[:-1]
        *weights, last = (layer.get_parameter("weight") for layer in self.layers)
        gradient = last[1]
        for weight, output in zip(reversed(weights), reversed(hidden)):
            gradient = (gradient * (output > 0)) @ weight
        return (features[-1] * gradient[..., None, None]).sum(1, keepdim=True).relu()

    def heat(self, features: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        """Return Grad-CAM, scaled to peak at the distance."""
        distance = ((self.embed(features) - self.centre) @ self.whitening).square().sum(1).sqrt()
        heat = F.interpolate(self.grad_cam(features), size, mode="bilinear") + 1e-12
        return heat / heat.amax((2, 3), keepdim=True) * distance[:, None, None, None]
