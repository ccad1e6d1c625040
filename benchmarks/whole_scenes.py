"""SSDD's test chips alone and as one 8,000² scene: what tiling costs in AP50, and SAHI's F1 and speed beside ours."""

import time
from functools import partial

import numpy as np
from peers import sahi_boxes
from ssdd_mosaic import chips, mosaic, scores
from timing import header, row

from mmdet_sar import apis
from mmdet_sar_core.jobs.detection_records import upright_of

SIDE, LAYOUTS = 8000, 5


def boxes(inputs, **options):
    found = apis.detect(inputs, report=str, device="cpu", **options)
    return upright_of(found), np.array([record["score"] for record in found]), found


def spread(figures):
    return f"{np.mean(figures):.3f} ({min(figures):.3f} to {max(figures):.3f})"


def main():
    threshold = apis.load_config("denodet_ships").test_evaluator.score_thr
    pieces = chips()
    layouts = [mosaic(pieces, SIDE, seed) for seed in range(LAYOUTS)]
    assert {len(truth) for _, truth in layouts} == {sum(len(each) for _, each in pieces)}, "a chip did not fit"

    header("run", "AP50", "F1")
    corners, confidence, found = boxes([pixels for pixels, _ in pieces], score_thr=0.03)
    owner = np.array([int(record["file_name"].rpartition("_")[2]) for record in found])
    each = [(truth, corners[owner == at], confidence[owner == at]) for at, (_, truth) in enumerate(pieces)]
    row("chips alone", *(f"{figure:.3f}" for figure in scores(each, threshold)))
    for tile in (1024, 512):
        runs = [scores([(truth, *boxes(scene, tile=tile, score_thr=0.03)[:2])], threshold) for scene, truth in layouts]
        row(f"{LAYOUTS} scenes, tiles of {tile}", *map(spread, zip(*runs)))

    print()
    header("first scene, at the stored threshold", "F1", "megapixels a second")
    scene, truth = layouts[0]
    for name, run in {"ours": partial(boxes, scene), "SAHI": sahi_boxes(scene)}.items():
        start = time.perf_counter()
        result = run()
        rate = SIDE**2 / 1e6 / (time.perf_counter() - start)
        row(name, f"{scores([(truth, *result[:2])], threshold)[1]:.3f}", f"{rate:.2f}")


if __name__ == "__main__":
    main()
