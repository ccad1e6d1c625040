"""MMDetection for SAR and remote-sensing imagery. Importing it registers every module."""

from mmdet_sar import compat

compat.install()

from mmdet_sar import apis, datasets, engine, evaluation, models  # noqa: E402
from mmdet_sar.io.shipped_configs import config_file  # noqa: E402

__all__ = ["apis", "config_file", "datasets", "engine", "evaluation", "models"]
