"""A small Sentinel-1 product with plain tables, and real tables filled with made pixels."""

import shutil
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import rasterio
from helpers import write_raster
from rasterio.warp import transform

NAME = "S1A_IW_GRDH_1SDV_20240501T174018_20240501T174019_053671_068480_1A2B"
HEIGHT, WIDTH = 420, 520


def gain(rows, columns):
    return 600 - 0.1 * columns + 0.02 * rows


def noise(rows, columns, with_blocks=True):
    return (900 + columns) * (np.where(columns < 250, 1 + rows / 2000, 0.8) if with_blocks else 1 + 0 * rows)


def _tags(**values):
    return "".join(f"<{key}>{' '.join(map(str, np.ravel(value)))}</{key}>" for key, value in values.items())


def _earth_fixed(rows, columns, height):
    """The scene lies in the Gulf of Guinea, seen from a satellite that flies north."""
    return np.array(
        transform("EPSG:4979", "EPSG:4978", *np.broadcast_arrays(4 + columns / 11132, rows / 11057, height, [0])[:3])
    ).T


def _annotation(height):
    """Its control points claim terrain of ``height``, which moves them away from the track."""
    times, ground = np.arange(-20, 21, 10), np.linspace(0, WIDTH, 9)
    track = np.array(transform("EPSG:4979", "EPSG:4978", 0.0 * times, times / 0.0015 / 11057, 7e5 + 0 * times)).T
    states = (
        _tags(orbit=_tags(time=f"2024-05-01T17:40:{30 + time}.000000", position=_tags(x=x, y=y, z=z)))
        for time, (x, y, z) in zip(times, track)
    )
    slant = np.linalg.norm(_earth_fixed(0, ground, 0) - track[2], axis=1)
    ranges = _tags(
        azimuthTime="2024-05-01T17:40:30.000000", gr0=0, grsrCoefficients=np.polyfit(10 * ground, slant, 2)[::-1]
    )
    points = (
        _tags(
            geolocationGridPoint=_tags(
                line=row, pixel=column, latitude=row / 11057, longitude=4 + (column + height / 7) / 11132, height=height
            )
        )
        for row in (0, 200, HEIGHT - 1)
        for column in (0, 250, WIDTH - 1)
    )
    image = _tags(
        productFirstLineUtcTime="2024-05-01T17:40:30.000000",
        azimuthTimeInterval=0.0015,
        rangePixelSpacing=10,
        numberOfSamples=WIDTH,
        numberOfLines=HEIGHT,
    )
    return (
        f"<product><orbitList>{''.join(states)}</orbitList><imageInformation>{image}</imageInformation>{''.join(points)}"
        f"<coordinateConversionList><coordinateConversion>{ranges}</coordinateConversion></coordinateConversionList></product>"
    )


def write_product(folder, bands, kind="GRD", short_names=False, old_noise=False, terrain=0):
    """``bands`` maps polarisations to their numbers. The manifest names VV and VH."""
    root, columns = folder / (NAME if short_names else f"{NAME}.SAFE"), np.arange(0, WIDTH + 40, 40)
    (root / "annotation" / "calibration").mkdir(parents=True)
    named = "".join(
        f"<s1:transmitterReceiverPolarisation>{each}</s1:transmitterReceiverPolarisation>" for each in ("VV", "VH")
    )
    (root / "manifest.safe").write_text(f'<m xmlns:s1="urn:s1">{named}<s1:productType>{kind}</s1:productType></m>')
    gains = "".join(
        _tags(
            calibrationVector=_tags(
                line=row,
                pixel=columns,
                sigmaNought=gain(row, columns),
                gamma=gain(row, columns) / 2,
                betaNought=474 + 0 * columns,
            )
        )
        for row in (0, 300, 500)
    )
    vector, table = ("noiseVector", "noiseLut") if old_noise else ("noiseRangeVector", "noiseRangeLut")
    noises = "".join(
        f"<{vector}>{_tags(line=row, pixel=columns, **{table: 900 + columns})}</{vector}>" for row in (0, 419)
    )
    for left, right, lines in [] if old_noise else [(0, 249, np.array([0, 419])), (250, 519, np.array([7]))]:
        block = _tags(firstAzimuthLine=0, lastAzimuthLine=419, firstRangeSample=left, lastRangeSample=right, line=lines)
        noises += _tags(noiseAzimuthVector=block + _tags(noiseAzimuthLut=noise(lines, left) / (900 + left)))
    for polarisation, numbers in bands.items():
        stem = f"iw-{polarisation.lower()}" if short_names else f"s1a-iw-grd-{polarisation.lower()}-20240501t174018-001"
        write_raster(root / "measurement" / f"{stem}.tiff", numbers)
        (root / "annotation" / f"{stem}.xml").write_text(_annotation(terrain))
        (root / "annotation" / "calibration" / f"calibration-{stem}.xml").write_text(
            f"<calibration>{gains}</calibration>"
        )
        (root / "annotation" / "calibration" / f"noise-{stem}.xml").write_text(f"<noise>{noises}</noise>")
    write_raster(root / "preview" / "quick-look.png", (numbers // 8).astype("u1"), "PNG")
    return root


def zipped(root):
    path = root.with_name(f"{root.stem}.zip")
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(root.rglob("*")):
            archive.write(file, file.relative_to(root.parent))
    return path


def with_empty_pixels(real, folder):
    """Copy a real product's tables, and give it sparse files of the right size."""
    root = shutil.copytree(real, folder / real.name, copy_function=shutil.copyfile)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    for path in (root / "measurement").iterdir():
        annotation = ElementTree.parse(root / "annotation" / f"{path.stem}.xml")
        size = (int(annotation.findtext(f".//numberOf{name}")) for name in ("Samples", "Lines"))
        path.unlink()
        rasterio.open(path, "w", "GTiff", *size, 1, dtype="uint16", sparse_ok=True, tiled=True).close()
    return root
