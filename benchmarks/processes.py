"""Whole processes, timed with their peak memory. A child's peak starts at its parent's, so callers stay small."""

import multiprocessing
import os
import subprocess
import sys
import time


def timed(arguments, folder, **environment):
    """Run Python in ``folder``. Return seconds, peak gigabytes and what it printed."""
    log, start = folder / "log.txt", time.perf_counter()
    with log.open("w") as file:
        options = dict(cwd=folder, env={**os.environ, **environment}, stdout=file, stderr=file)
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, *arguments], **options).pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{log.read_text()[-2000:]}")
    return seconds, usage.ru_maxrss / 2**20, log.read_text()


def command(words, folder, **environment):
    return timed(["-m", "mmdet_sar_cli", *words.split()], folder, **environment)


def cell(figures):
    return f"{figures[0]:.2f} s, {figures[1]:.2f} GB"


def apart(function, *arguments):
    """Call a function in a process of its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)
