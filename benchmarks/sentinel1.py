"""A whole Sentinel-1 IW product: `detect` beside the time to inflate it, and `calibrate` beside xarray-sentinel.

The tables are those of a real product under $MMDET_SAR_DATA/s1-safe. The pixels are simulated sea with 300 ships.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

from processes import apart, cell, command, timed

SAFE, STRIP = "product.SAFE", 1024


def write_product(folder):
    import inputs
    import rasterio

    real = next(Path(os.environ.get("MMDET_SAR_DATA", "data"), "s1-safe").glob("S1A_IW*"))
    root = shutil.copytree(real, folder / SAFE, copy_function=shutil.copyfile)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    for path in list((root / "measurement").iterdir()):
        annotation = ElementTree.parse(root / "annotation" / f"{path.stem}.xml")
        width, height = (int(annotation.findtext(f".//numberOf{name}")) for name in ("Samples", "Lines"))
        path.unlink()
        # One row a strip, as Copernicus writes them.
        with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint16", blockysize=1) as file:
            file.write(inputs.open_water(height, width, 300, 100 if "-vv-" in path.name else 45)[None])
    with ZipFile(folder / "product.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(root.rglob("*")):
            archive.write(path, path.relative_to(folder))


def inflate():
    with ZipFile("product.zip") as archive:
        archive.testzip()


def peer():
    """It goes by strips, since the whole table in float64 would not fit the memory."""
    import rasterio
    import xarray_sentinel

    numbers = xarray_sentinel.open_sentinel1_dataset(SAFE, group="IW/VV").measurement
    table = xarray_sentinel.open_sentinel1_dataset(SAFE, group="IW/VV/calibration").sigmaNought
    height, width = numbers.shape
    with rasterio.open("theirs.tif", "w", "GTiff", width, height, 1, dtype="float32", tiled=True) as file:
        for top in range(0, height, STRIP):
            values = xarray_sentinel.calibrate_intensity(numbers[top : top + STRIP], table).values
            file.write(values[None], window=((top, top + len(values)), (0, width)))


def largest_difference(folder):
    import numpy as np
    import rasterio

    with rasterio.open(folder / "ours.tif") as ours, rasterio.open(folder / "theirs.tif") as theirs:
        rows = (((top, top + 1), (0, ours.width)) for top in range(0, ours.height, 97))
        return max(np.nanmax(np.abs(10 * np.log10(ours.read(window=row) / theirs.read(window=row)))) for row in rows)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        apart(write_product, folder)
        print("| work | time and memory | it said |\n|---|---|---|")
        for function in ("inflate", "peer"):
            print(f"| {function} | {cell(timed([Path(__file__).resolve(), function], folder))} | |", flush=True)
        for words in (
            "detect product.zip -o a.gpkg",
            "detect product.zip -o b.gpkg --search-land",
            f"calibrate {SAFE} -o ours.tif --bands VV --keep-noise",
            "calibrate product.zip -o both.tif",
        ):
            figures = command(words, folder)
            print(f"| `{words}` | {cell(figures)} | {' / '.join(figures[2].splitlines())} |", flush=True)
        print(f"\nThe two calibrations differ by at most {apart(largest_difference, folder):.5f} dB.")


if __name__ == "__main__":
    {"inflate": inflate, "peer": peer, "all": main}[sys.argv[1] if sys.argv[1:] else "all"]()
