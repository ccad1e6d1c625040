"""Run the train and test scripts that mmdet installs."""

from __future__ import annotations

import argparse
import ast
import importlib.util
import os
import runpy
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Sequence

from mmdet_sar_cli.messages import plain_errors


def _script(name: str) -> Path:
    spec = importlib.util.find_spec("mmdet")
    if spec is None or spec.origin is None:
        # Raises the error that names the fix.
        importlib.import_module("mmdet_sar")
        raise AssertionError("mmdet_sar imported without mmdet")
    package = Path(spec.origin).parent
    # A source checkout of mmdet keeps its tools beside the package.
    for folder in (package / ".mim" / "tools", package.parent / "tools"):
        if (folder / f"{name}.py").is_file():
            return folder / f"{name}.py"
    raise FileNotFoundError(
        f"{package} was installed without its tools. Fix: pip install --force-reinstall --no-deps mmdet"
    )


def _parse_arguments(script: Path, program: str) -> argparse.Namespace:
    """Run only the script's ``parse_args``, so that help and usage errors do not wait for torch."""
    tree = ast.parse(script.read_text("utf-8"))
    tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "parse_args"]
    scope: dict[str, Any] = {"argparse": argparse, "os": os, "DictAction": "store"}
    exec(compile(tree, script, "exec"), scope)
    sys.argv[0] = program
    return scope["parse_args"]()


def run_mmdet_script(name: str, arguments: Sequence[str], brief: bool = False) -> None:
    """With ``brief``, the long messages go to the log file alone, and the scores end the output as a table."""
    with plain_errors():
        script = _script(name)
        sys.argv = [str(script), *arguments]
        parsed = _parse_arguments(script, f"mmdet-sar {name}")
        # Before the script runs: on the lite stack its own imports need the plugin.
        from mmdet_sar.apis import find_checkpoint, find_config
        from mmdet_sar.compat.console import brief_console
        from mmdet_sar.compat.safeguards import safeguards

        sys.argv[sys.argv.index(parsed.config, 1)] = find_config(parsed.config)
        if name == "test":
            sys.argv[sys.argv.index(parsed.checkpoint, 1)] = find_checkpoint(parsed.checkpoint)
        with safeguards(scoring=name == "test"), brief_console() if brief else nullcontext():
            runpy.run_path(str(script), run_name="__main__")
