"""SSDD's test chips alone and as one 8,000² scene: what tiling costs in AP50, and SAHI's F1 and speed beside ours."""

import time

import numpy as np
from peers import sahi_boxes
from ssdd_mosaic import chips, mosaic, scores
from timing import header, row

from mmdet_sar import apis
from mmdet_sar.apis.detection_records import corners_of

SIDE = 8000


def boxes(inputs, **options):
    found = apis.detect(inputs, score_thr=0.03, report=str, device="cpu", **options)
    return found, corners_of(found), np.array([record["score"] for record in found])


def main():
    threshold = apis.load_config("denodet_ships").test_evaluator.score_thr
    pieces = chips()
    scene, truth = mosaic(pieces, SIDE)
    assert len(truth) == sum(len(corners) for _, corners in pieces), "a chip did not fit"
    header("run", "AP50", "F1", "megapixels a second")

    # The margin of nodata is what a chip has around it in the scene, with no tiling.
    for name, margin in (("chips alone", 0), ("chips alone, in a margin of nodata", 19)):
        found, corners, confidence = boxes([np.pad(pixels, margin) for pixels, _ in pieces])
        owner = np.array([int(record["file_name"].rpartition("_")[2]) for record in found])
        each = [(true + margin, corners[owner == at], confidence[owner == at]) for at, (_, true) in enumerate(pieces)]
        row(name, *(f"{figure:.3f}" for figure in scores(each, threshold)), "")

    runs = {f"scene, tiles of {tile}": lambda tile=tile: boxes(scene, tile=tile)[1:] for tile in (1024, 512)}
    for name, run in {**runs, "scene, SAHI": sahi_boxes(scene)}.items():
        start = time.perf_counter()
        result = run()
        rate = SIDE**2 / 1e6 / (time.perf_counter() - start)
        average_precision, f1 = scores([(truth, *result)], threshold)
        row(name, "" if "SAHI" in name else f"{average_precision:.3f}", f"{f1:.3f}", f"{rate:.2f}")


if __name__ == "__main__":
    main()
