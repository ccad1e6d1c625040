"""Errors that a user can put right. The command line prints them without a traceback."""


class InputError(ValueError):
    """A file or setting that cannot be used. The message names it, the cause and the fix."""


class StackError(ImportError):
    """torch, mmengine, mmcv or mmdet is missing or does not work with the others."""
