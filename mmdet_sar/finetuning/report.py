"""A page on a run: its curves, its scores by class, its confusions and its worst mistakes."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Any, Iterable, Sequence

import numpy as np

from mmdet_sar.evaluation.coco_ap import ScoredImage
from mmdet_sar.evaluation.confusion import confusion_matrix
from mmdet_sar.evaluation.matching import Curve, match
from mmdet_sar.finetuning.epochs import EpochKeeper
from mmdet_sar_core.boxes.outlines import upright_corners
from mmdet_sar_core.files.atomic import whole_file
from mmdet_sar_core.pictures.drawing import RED, YELLOW, new_figure, save_picture, sheet, shown_name, titled
from mmdet_sar_core.pictures.preview import chip
from mmdet_sar_core.rasters.raster import Raster

_MOST_MISTAKES, _CHIP = 18, 160
_STYLE = "body{font-family:sans-serif;margin:2em}td,th{padding:.2em .8em;text-align:right}img{max-width:100%}"


def _table(rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any, tag: str) -> str:
        return f"<{tag}>{html.escape(f'{value:.3f}' if isinstance(value, float) else str(value))}</{tag}>"

    lines = (
        "".join(cell(value, "td" if number and at else "th") for at, value in enumerate(row))
        for number, row in enumerate(rows)
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _curves(run: EpochKeeper, score_thr: float) -> Any:
    figure, numbers = new_figure(12, 3.6), [epoch.number for epoch in run.epochs]
    loss, scores, trade = figure.subplots(1, 3)
    loss.plot(numbers, [epoch.loss for epoch in run.epochs], "o-")
    loss.set(xlabel="epoch", title="Training loss")
    scores.plot(numbers, [epoch.scores for epoch in run.epochs], "o-", label=["AP50", "AP"])
    scores.axvline(run.best.number, color="grey", linestyle=":", label="kept")
    scores.set(xlabel="epoch", title="Validation", ylim=(0, 1.01))
    scores.legend()
    curve = Curve.of(run.images, [match(image, 0.5, 0) for image in run.images])
    trade.plot(curve.recall, curve.precision)
    trade.plot(*curve.at(score_thr)[1::-1], "o")
    trade.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.01), title="The dot is the threshold")
    return figure


def _mistakes(images: Sequence[ScoredImage], score_thr: float) -> tuple[list[tuple], list[tuple]]:
    """List the misses, largest first, and the false alarms, surest first, each as its image, box, class and score."""
    misses: list[tuple] = []
    alarms: list[tuple] = []
    for image in images:
        _, wrong, missed = match(image, 0.5, score_thr)
        misses += [(image.name, *each, None) for each in zip(image.true_boxes[missed], image.true_labels[missed])]
        alarms += [(image.name, *each) for each in zip(image.boxes[wrong], image.labels[wrong], image.scores[wrong])]
    return sorted(misses, key=lambda each: -np.prod(each[1][2:] - each[1][:2])), sorted(
        alarms, key=lambda each: -each[3]
    )


def _chips(mistakes: Sequence[tuple], classes: Sequence[str], colour: tuple[int, int, int], loader: dict) -> np.ndarray:
    chips = []
    for name, box, label, score in mistakes[:_MOST_MISTAKES]:
        caption = shown_name(classes[label], label) + ("" if score is None else f" {score:.2f}")
        with Raster(name, loader["bands"], loader["units"]) as raster:
            chips.append(titled(chip(raster, upright_corners(box), caption, colour, _CHIP), Path(name).name))
    return sheet(chips, 6)


def write_report(path: Path, run: EpochKeeper, classes: Sequence[str], score_thr: float, loader: dict) -> None:
    """Write the page at ``path``, and its pictures beside it."""
    counts = confusion_matrix(run.images, len(classes), score_thr)
    by_class: list[Sequence] = [("class", "objects", "AP50", "AP", "precision", "recall")]
    for label, name in enumerate(classes):
        scores = [run.best.metrics.get(f"sar/{name}/AP@{iou}", "") for iou in ("0.50", "0.50-0.95")]
        shares = [
            counts[label, label] / total if total else "" for total in (counts[:, label].sum(), counts[label].sum())
        ]
        by_class.append((name, counts[label].sum(), *scores, *shares))
    names = [*classes, "background"]
    save_picture(_curves(run, score_thr), path.with_name("curves.png"))
    page = [
        f'<!doctype html><meta charset="utf-8"><title>Fine-tuning</title><style>{_STYLE}</style><h1>Fine-tuning</h1>',
        f"<p>{run.epochs[0]}.<br>{run.best}. This was kept, with a threshold of {score_thr:g}.</p>",
        f"<p>All figures are of the {len(run.images)} validation image(s), which also chose epoch and threshold.</p>",
        '<img src="curves.png" alt="Loss, scores, and precision against recall">',
        f"<h2>Classes</h2>{_table(by_class)}<h2>Confusion matrix</h2>",
        "<p>Each row is a true class, and each column what was found.</p>",
        _table([("", *names), *((name, *row) for name, row in zip(names, counts.tolist()))]),
    ]
    kinds = zip(("misses", "false alarms"), _mistakes(run.images, score_thr), (RED, YELLOW), ("largest", "surest"))
    for kind, mistakes, colour, order in kinds:
        picture = path.with_name(f"{kind.replace(' ', '_')}.png")
        page.append(f"<h2>{kind.capitalize()}: {len(mistakes)}</h2>")
        picture.unlink(missing_ok=True)
        if mistakes:
            save_picture(_chips(mistakes, classes, colour, loader), picture)
            page.append(f'<p>The {order} come first.</p><img src="{picture.name}" alt="{kind}">')
    with whole_file(path) as draft:
        draft.write_text("\n".join(page), "utf-8", "replace")
