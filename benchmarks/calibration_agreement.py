"""How far `calibrate` lies from xarray-sentinel, on the tables of a real product under $MMDET_SAR_DATA/s1-safe."""

import os
import tempfile
from pathlib import Path

import inputs
import numpy as np
import peers
import rasterio

from mmdet_sar import apis

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        inputs.product(Path(folder), 1)
        apis.calibrate("product.SAFE", "ours.tif", bands="VV", keep_noise=True)
        peers.xarray_sentinel()()
        with rasterio.open("ours.tif") as ours, rasterio.open("theirs.tif") as theirs:
            print(f"They differ by at most {np.nanmax(np.abs(10 * np.log10(ours.read() / theirs.read()))):.5f} dB.")
