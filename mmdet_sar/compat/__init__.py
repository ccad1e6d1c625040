"""Adapts mmcv, mmengine and mmdet to today's torch. Nothing else in the package patches them.

On import it only supplies missing kernels, and makes calls work that would fail. ``safeguards`` holds the rest,
which lasts as long as one of our own commands.
"""

from mmdet_sar.compat.stack import check_stack


def install() -> None:
    check_stack()

    # mmdet's models import mmcv.ops, which needs the kernels in place.
    from mmdet_sar.compat import kernels

    kernels.install()

    from mmdet_sar.compat import checkpoints, configs, distributed, inferencer, pretrained, threads

    for adapter in (checkpoints, configs, distributed, inferencer, pretrained, threads):
        adapter.install()
