"""A region proposal network for scenes with a thousand objects."""

from __future__ import annotations

from typing import Any

from mmdet.models.dense_heads import RPNHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData


@MODELS.register_module()
class DenseRPNHead(RPNHead):
    """Drop proposals under the config's ``score_thr``, so that high caps cost time only in crowded scenes."""

    def _bbox_post_process(self, results: InstanceData, cfg: Any, *args: Any, **kwargs: Any) -> InstanceData:
        return super()._bbox_post_process(results[results.scores >= cfg.get("score_thr", 0)], cfg, *args, **kwargs)
