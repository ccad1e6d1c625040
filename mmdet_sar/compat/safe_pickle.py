"""What torch's protected loader may rebuild from an mmengine checkpoint."""

from __future__ import annotations

import ast
import pickle
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.optim.scheduler import OneCycleParamScheduler

PROTECTED = torch.torch_version.TorchVersion(torch.__version__) >= "2.6"
"""Whether torch loads only weights by default."""

_DATA_NODES = (ast.Module, ast.Assign, ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.keyword, ast.Name)
_SYNTAX_NODES = (ast.expr_context, ast.UnaryOp, ast.USub)
_REFUSAL = "raise ValueError('The config stored in this checkpoint is code, not data. Pass a config file instead.')"


_METHODS = {
    HistoryBuffer: ("min", "max", "mean", "current"),
    OneCycleParamScheduler: ("_annealing_cos", "_annealing_linear"),
}


def _known_method(owner: Any, name: str) -> Any:
    """Stand in for ``getattr``, through which a checkpoint could reach any function."""
    if not isinstance(owner, type) or name not in _METHODS.get(owner, ()):
        raise pickle.UnpicklingError(f"GLOBAL getattr({name!r})")
    return getattr(owner, name)


def allow_mmengine_objects() -> None:
    if not PROTECTED:
        return
    # Each under the names that numpy 1 and numpy 2 give it.
    builders: list[Any] = [np.zeros(1).__reduce__()[0], np.float64(0).__reduce__()[0]]
    numbers = {type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"] + "U"}
    torch.serialization.add_safe_globals(
        [
            *((f, f"numpy.{core}.multiarray.{f.__name__}") for f in builders for core in ("core", "_core")),
            *numbers,
            np.ndarray,
            np.dtype,
            bytes,
            *_METHODS,
            torch.torch_version.TorchVersion,
            ConfigDict,
            (_known_method, "builtins.getattr"),
        ]
    )


def _is_plain_data(text: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return False
    for node in nodes:
        if isinstance(node, ast.Call):
            if not (isinstance(node.func, ast.Name) and node.func.id == "dict"):
                return False
        elif (
            not isinstance(node, _DATA_NODES + _SYNTAX_NODES)
            or isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Store)
            and node.id in ("dict", "_base_")
        ):
            return False
    return True


def disarm_stored_configs(checkpoint: Any) -> None:
    """Resuming and ``DetInferencer`` execute the config text of a checkpoint. Let only data through."""
    if not isinstance(checkpoint, dict):
        return
    for holder in (checkpoint.get("meta"), checkpoint.get("message_hub", {}).get("runtime_info")):
        for key in ("cfg", "config"):
            if isinstance(holder, dict) and isinstance(holder.get(key), str) and not _is_plain_data(holder[key]):
                holder[key] = _REFUSAL
