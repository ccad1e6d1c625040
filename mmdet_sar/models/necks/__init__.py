from mmdet_sar.models.necks.transdeno import TransDenoFPN, TransDenoNeck

__all__ = ["TransDenoFPN", "TransDenoNeck"]
