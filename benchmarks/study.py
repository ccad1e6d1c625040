"""Do TransDeno and the deformable modules help? Train each twin with three seeds and score it once on the test parts.

It can be stopped and started again, and two studies can run side by side. It writes results.csv and drop_in.csv
beside the configs, and prints the tables of their READMEs.
"""

import argparse
import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from processes import apart
from scipy import stats

CONFIGS, SEEDS = Path(__file__).absolute().parents[1] / "configs", (0, 1, 2)


class Study(NamedTuple):
    table: str
    roles: dict
    subsets: tuple
    start: str = ""
    """The config whose run of the same seed is fine-tuned."""


_SHIPS = ("ssdd", "hrsid", "inshore", "speckled")
STUDIES = {
    "denodet": Study(
        "denodet/results.csv",
        {"plain": "fpn_study", "default": "denodet_study", "paper": "denodet_study_paper"},
        _SHIPS,
    ),
    "drop_in": Study(
        "denodet/drop_in.csv", {"plain": "fpn_drop_in", "default": "denodet_drop_in"}, _SHIPS[:3], "fpn_study"
    ),
    "df_rcnn": Study(
        "df_rcnn/results.csv",
        {"plain": "fusion_study", "default": "df_rcnn_study"},
        ("dense", "sparse", "kit", "nwpu", "dota"),
    ),
}


def train_and_test(config, seed, folder, start, speckled):
    from mmengine.runner import Runner

    from mmdet_sar.apis import load_config

    cfg = load_config(config)
    cfg.update(work_dir=str(folder), log_level="WARNING", val_cfg=None, val_dataloader=None, val_evaluator=None)
    cfg.randomness.seed, cfg.default_hooks.checkpoint.save_best = seed, None
    last = folder / f"iter_{cfg.train_cfg.max_iters}.pth"
    if not last.exists():
        resume = (folder / "last_checkpoint").exists()
        cfg.update(resume=resume, load_from=None if resume else start)
        Runner.from_cfg(cfg).train()
    # Every model meets the same speckle.
    cfg.update(resume=False, load_from=str(last), randomness={"seed": 0})
    scores = Runner.from_cfg(cfg).test()
    if speckled:
        speckle = {"type": "RandomSARRadiometry", "gain": 1, "gamma": 1, "speckle_prob": 1, "looks": (1, 1)}
        ssdd = cfg.test_dataloader.dataset.datasets[0]
        cfg.test_dataloader.dataset = {**ssdd, "pipeline": [*ssdd.pipeline[:-1], speckle, ssdd.pipeline[-1]]}
        scores["sar/speckled/AP@0.50-0.95"] = Runner.from_cfg(cfg).test()["sar/AP@0.50-0.95"]
    (folder / "scores.json").write_text(json.dumps(scores))


def result(study, role, seed, root):
    from mmengine.config import Config

    config, start = study.roles[role], None
    folder = root / f"{config}_{seed}"
    if not (folder / "scores.json").exists():
        if study.start:
            result(STUDIES["denodet"], "plain", seed, root)
            steps = Config.fromfile(next(CONFIGS.glob(f"*/{study.start}.py"))).train_cfg.max_iters
            start = str(root / f"{study.start}_{seed}" / f"iter_{steps}.pth")
        apart(train_and_test, config, seed, folder, start, "speckled" in study.subsets)
    scores = json.loads((folder / "scores.json").read_text())
    keys = {"AP": "AP@0.50-0.95", "AP50": "AP@0.50", **{f"{name}_AP": f"{name}/AP@0.50-0.95" for name in study.subsets}}
    return {"role": role, "config": config, "seed": seed, **{k: round(scores[f"sar/{v}"], 4) for k, v in keys.items()}}


def interval(values, sign=""):
    """The mean in points, and half the width of its 95 % interval by Student's t."""
    reach = f" ± {100 * stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.1f}" if len(values) > 1 else ""
    return f"{100 * np.mean(values):{sign}.1f}{reach}"


def summary(rows):
    columns = list(rows[0])[3:]
    roles = {
        role: np.array([[row[name] for name in columns] for row in rows if row["role"] == role])
        for role in dict.fromkeys(row["role"] for row in rows)
    }
    lines = [["Form", *(name.replace("_", " ") for name in columns)], ["---"] * (len(columns) + 1)]
    lines += [[role, *map(interval, values.T)] for role, values in roles.items()]
    lines.append(["default less plain", *(interval(gains, "+") for gains in (roles["default"] - roles["plain"]).T)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(studies, folder):
    for study in map(STUDIES.get, studies):
        runs = [(role, seed) for seed in SEEDS for role in study.roles if role != "paper" or seed == SEEDS[0]]
        rows = [result(study, role, seed, folder.absolute()) for role, seed in runs]
        with (CONFIGS / study.table).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        print(study.table, summary(rows), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--folder", type=Path, default=Path("work_dirs/study"))
    main(**vars(parser.parse_args()))
