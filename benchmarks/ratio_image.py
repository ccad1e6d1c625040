"""Why the ratio image of a good despeckler has a mean under 1 on textured single-look ground.

The real patch's speckle is simulated with its own spectrum, over log-normal texture of its own strength and grain.
The truth is then known, so each filter gets its ratio's mean and its error.
"""

import numpy as np
from scipy import ndimage
from ssdd_mosaic import DATA
from timing import header, row

from mmdet_sar_core import despeckle

SPECKLE_LOG_VARIANCE, SIDE = np.pi**2 / 6, 512


def speckle_like(samples, rng):
    """Filter white complex noise to the patch's mean spectrum along each axis."""
    power = np.abs(np.fft.fft2(samples / np.sqrt(ndimage.uniform_filter(np.abs(samples) ** 2, 15)))) ** 2
    down, across = (
        ndimage.uniform_filter1d(power.mean(axis), 9, mode="wrap").repeat(SIDE // len(power)) for axis in (1, 0)
    )
    noise = rng.normal(size=(SIDE, SIDE, 2)) @ (1, 1j)
    intensity = np.abs(np.fft.ifft2(noise * np.sqrt(np.outer(down, across)))) ** 2
    return intensity / intensity.mean()


def texture_like(intensity, rng):
    """Return reflectivity with the patch's log variance: a slow part, and a fine one that the speckle hides."""
    logs = np.log(intensity.clip(intensity.mean() * 1e-4))
    logs -= logs.mean()
    # Four pixels apart, the speckle is no longer correlated.
    slow = np.mean([(logs * np.roll(logs, 4, axis)).mean() for axis in (0, 1)])
    fine = logs.var() - SPECKLE_LOG_VARIANCE - slow
    fields = [ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), width, mode="wrap") for width in (8, 1)]
    print(f"Log variance of the texture: {slow:.2f} slow, {fine:.2f} fine")
    return [field / field.std() * variance**0.5 for field, variance in zip(fields, (slow, fine))]


def best_guess(noisy, slow, variance):
    """The mean reflectivity given each pixel and the slow texture exactly, which keeps the mean intensity."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    levels = np.exp(slow[..., None] + variance**0.5 * nodes)
    likelihood = weights * np.exp(-noisy[..., None] / levels) / levels
    return (likelihood * levels).sum(2) / likelihood.sum(2)


def simulated_like(samples, rng):
    """Return noisy intensity like that of complex ``samples``, its truth, and the best guess of that."""
    slow, fine = texture_like(np.abs(samples) ** 2, rng)
    truth = np.exp(slow + fine)
    noisy = truth * speckle_like(samples, rng)
    return noisy, truth, best_guess(noisy, slow, fine.var())


def main():
    samples = np.load(DATA / "sar-real" / "slc_256.npy") @ (1, 1j)
    real, (noisy, truth, best) = np.abs(samples) ** 2, simulated_like(samples, np.random.default_rng(0))
    ours = despeckle(noisy, units="intensity", report=str)
    rows = {
        "simulated: the truth": (noisy, truth),
        "simulated: the best guess from one pixel and the slow texture": (noisy, best),
        "simulated: despeckle": (noisy, ours),
        "simulated: a 9×9 mean": (noisy, ndimage.uniform_filter(noisy, 9)),
        "real: despeckle": (real, despeckle(real, units="intensity", report=str)),
    }
    header("estimate", "ratio's mean", "ratio's variance", "RMS error of amplitude")
    for name, (before, after) in rows.items():
        error = f"{np.sqrt(np.square(after**0.5 - truth**0.5).mean()):.3f}" if before is noisy else ""
        row(name, f"{(before / after).mean():.2f}", f"{(before / after).var():.2f}", error)


if __name__ == "__main__":
    main()
