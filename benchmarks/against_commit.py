"""Whole commands beside those of another commit, each with its own weights."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import apart, cell, command

ROOT = Path(__file__).resolve().parents[1]
WORK = {
    "one chip": ("detect simulated-ships/images/test_0000.png -o out.csv", "chips", 1),
    "1,000 chips": ("detect simulated-ships/images -o out.csv", "chips", 10),
    "crowded 8,000²": ("detect scene.tif -o out.gpkg", "scene", 8000, 8000),
    "sea of 25,000 × 17,000 with 300 ships": ("detect scene.tif -o out.gpkg", "sea", 17000, 25000, 300),
    "despeckling 8,000²": ("despeckle scene.tif -o out.tif", "scene", 8000, 8000),
    "vehicles, 2,000²": ("detect scene.tif -o out.csv --model vehicles", "street", 10),
}


def write(folder, writer, *sizes):
    import inputs

    getattr(inputs, writer)(folder, *sizes)


def main(commit, chosen):
    with tempfile.TemporaryDirectory() as other:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", other], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", other], check=True)
        print(f"| work | ours | {commit} | times as fast | our last line |\n|---|---|---|---|---|")
        for name, (words, *how) in WORK.items():
            if chosen and not any(word in name for word in chosen):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                apart(write, Path(scratch), *how)
                ours, theirs = (
                    command(f"{words} --overwrite", Path(scratch), PYTHONPATH=str(tree)) for tree in (ROOT, other)
                )
            ratio, said = theirs[0] / ours[0], ours[2].splitlines()[-1]
            print(f"| {name} | {cell(ours)} | {cell(theirs)} | {ratio:.1f} | {said} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("chosen", nargs="*", metavar="WORK", help="part of a row's name; by default all")
    main(**vars(parser.parse_args()))
