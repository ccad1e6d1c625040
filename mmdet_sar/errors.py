"""The errors that the plugin raises."""

from mmdet_sar_core.errors import InputError, StackError

__all__ = ["InputError", "StackError"]
