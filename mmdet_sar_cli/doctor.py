"""Report on the stack from subprocesses, so that a broken one cannot take the report down."""

from __future__ import annotations

import platform
import subprocess
import sys

import click

_STACK, _FOR_SCENES = ("mmengine", "mmcv", "mmdet"), ("numpy", "cv2", "rasterio", "onnxruntime")
_PACKAGES = ("torch", "torchvision", *_STACK, *_FOR_SCENES)
_VERSIONS = """
import importlib, sys
for name in sys.argv[1:]:
    try:
        print(f"{name:12}", importlib.import_module(name).__version__, flush=True)
    except Exception as error:
        print(f"{name:12}", "missing" if getattr(error, "name", None) == name else "does not import", flush=True)
"""
_KERNELS = "from mmdet_sar.compat.probe import report; print(report())"


def _python(code: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-W", "ignore", "-c", code, *arguments], capture_output=True, text=True)


@click.command()
def doctor() -> None:
    """Show versions, the kernels in use and, for a broken stack, the fix."""
    click.echo(f"{'python':12} {platform.python_version()} ({sys.executable})")
    versions = _python(_VERSIONS, *_PACKAGES).stdout
    click.echo(versions)
    states = dict(line.split(maxsplit=1) for line in versions.splitlines() if " " in line)
    if all(states.get(name) == "missing" for name in _STACK) and all(
        states.get(name, "")[:1].isdigit() for name in _FOR_SCENES
    ):
        click.echo("The commands for scenes work. To train or export as well, install mmdet-sar[lite].")
        return
    kernels = _python(_KERNELS)
    if kernels.returncode:
        cause = kernels.stderr.strip().rpartition("\n")[2].rpartition("StackError: ")[2]
        fix = "" if "Fix: " in cause else ". Fix: install mmdet-sar[lite] into a new environment"
        raise click.ClickException((cause or f"Python crashed with status {kernels.returncode} on import") + fix)
    click.echo(kernels.stdout)
    click.echo("The stack works.")
