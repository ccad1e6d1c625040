"""MMDetection for SAR and remote-sensing imagery. Importing it registers every module."""

from mmdet_sar import compat
from mmdet_sar_core.files.shipped import config_file

compat.install()

from mmdet_sar import apis, datasets, engine, evaluation, models  # noqa: E402

__all__ = ["apis", "config_file", "datasets", "engine", "evaluation", "models"]
