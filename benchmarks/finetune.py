"""`finetune` on six DOTA scenes, scored through `detect` on two others, beside its start and an ImageNet one.

It starts from the `vehicles` of version 0.1.0, since today's has seen these scenes.
"""

import argparse
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.config import Config
from processes import command
from ssdd_mosaic import scores

from mmdet_sar import apis
from mmdet_sar_core.jobs.detection_records import upright_of
from mmdet_sar_core.labels import read_labels, write_coco

ROOT = Path(os.environ.get("MMDET_SAR_DATA", "data"), "dota-vehicles").absolute()
TESTED = ("P0010", "P0023")
START = "581491f:mmdet_sar/weights/vehicles.safetensors"


def ap50(images, model):
    results = []
    for image in images:
        found = apis.detect(image.path, model=model, score_thr=0, report=str)
        results.append(
            (np.array([box[:4] for box in image.boxes]), upright_of(found), np.array([each["score"] for each in found]))
        )
    return scores(results)[0]


def from_imagenet(folder):
    """Repeat the run with the same data and schedule, and with only the backbone pretrained."""
    cfg = Config.fromfile(folder / "tuned.py")
    cfg.model.backbone.init_cfg = apis.load_config("df_rcnn_mobilenet").model.backbone.init_cfg
    # Random weights would give the first validation a flood of proposals.
    cfg.update(load_from=None, work_dir=str(folder / "imagenet"), custom_hooks=cfg.custom_hooks[:1])
    cfg.dump(folder / "imagenet.py")
    command("train imagenet.py", folder)
    apis.publish_weights(cfg, next(folder.glob("imagenet/best_*.pth")), folder / "imagenet.safetensors")


def main(folder, rows):
    labels = read_labels(ROOT / "annotations.json", ROOT / "images")
    tested = [image for image in labels.images if image.path.stem in TESTED]
    write_coco(
        replace(labels, images=[image for image in labels.images if image not in tested]),
        ROOT / "images",
        folder / "given.json",
    )
    first = folder / "start.safetensors"
    first.write_bytes(subprocess.check_output(["git", "show", START], cwd=Path(__file__).parent))
    for row in rows:
        model, start = folder / f"{row}.safetensors", time.perf_counter()
        if row == "tuned" and not model.exists():
            apis.finetune(folder / "given.json", model, model=first, images=ROOT / "images", overwrite=True)
        elif row == "imagenet" and not model.exists():
            from_imagenet(folder.absolute())
        minutes = (time.perf_counter() - start) / 60
        print(f"| {row} | {minutes:.1f} minutes | AP50 {ap50(tested, model):.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs; finished ones are not repeated")
    parser.add_argument("--rows", nargs="+", default=["start", "tuned", "imagenet"])
    main(**vars(parser.parse_args()))
