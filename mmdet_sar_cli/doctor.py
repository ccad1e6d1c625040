"""Report on the stack from subprocesses, so that a broken one cannot take the report down."""

from __future__ import annotations

import platform
import subprocess
import sys

import click

_PACKAGES = ("torch", "torchvision", "numpy", "cv2", "mmengine", "mmcv", "mmdet", "rasterio")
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
    click.echo(_python(_VERSIONS, *_PACKAGES).stdout)
    kernels = _python(_KERNELS)
    if kernels.returncode:
        cause = kernels.stderr.strip().rpartition("\n")[2].replace("mmdet_sar.errors.StackError: ", "")
        fix = "" if "Fix: " in cause else ". Fix: install mmdet-sar[lite] into a new environment"
        raise click.ClickException((cause or f"Python crashed with status {kernels.returncode} on import") + fix)
    click.echo(kernels.stdout)
    click.echo("The stack works.")
