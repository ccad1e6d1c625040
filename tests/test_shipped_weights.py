import numpy as np
import pytest
import torch
from helpers import last_scores, run_tool, write_raster
from mmdet.apis import DetInferencer, inference_detector
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData

from mmdet_sar.apis import find_checkpoint, find_config, load_config, load_detector
from mmdet_sar.apis.shipped import WEIGHTS_DIR
from mmdet_sar.datasets.simulation import simulate_scene


def test_each_model_is_small_and_has_a_card_and_terms():
    models = list(WEIGHTS_DIR.glob("*.safetensors"))
    assert models
    for path in models:
        assert path.stat().st_size <= 10e6
        assert "esearch only" in path.with_suffix(".md").read_text("utf-8")
        assert f"`{path.stem}`" in (WEIGHTS_DIR / "TERMS.md").read_text("utf-8")


def test_ships_are_found_in_a_16_bit_scene_through_mmdets_own_apis(rng, tmp_path):
    scene = simulate_scene(rng, (250, 330), 8)
    path = str(write_raster(tmp_path / "a.tif", (np.sqrt(scene.intensity) * 90).astype("u2")))
    found = inference_detector(load_detector("denodet_mobilenet_ssdd", "ships"), path).pred_instances
    overlaps = bbox_overlaps(torch.tensor(scene.boxes).float(), found.bboxes[found.scores > 0.3])
    assert (overlaps.amax(1) > 0.3).sum() >= 7
    assert overlaps.shape[1] <= 10

    inferencer = DetInferencer(
        find_config("denodet_mobilenet_ssdd"), find_checkpoint("ships"), "cpu", show_progress=False
    )
    assert inferencer(path)["predictions"][0]["scores"] == pytest.approx(found.scores.tolist(), abs=1e-5)


def test_ships_keep_their_score_on_ssdd(real_data, tmp_path):
    run_tool("test", load_config("denodet_mobilenet_ssdd"), tmp_path, "ships")
    assert last_scores(tmp_path)["sar/AP@0.50"] == pytest.approx(0.942, abs=0.003)


def test_box_voting_worked_by_hand():
    head = MODELS.build(load_config("denodet_mobilenet_ssdd").model.bbox_head)
    candidates = InstanceData(
        bboxes=torch.tensor([[0.0, 0, 20, 20], [0, 0, 20, 25], [0, 0, 20, 22], [50, 50, 60, 60]]),
        scores=torch.tensor([0.8, 0.4, 0.3, 0.2]),
        labels=torch.tensor([0, 0, 1, 0]),
    )
    cfg = ConfigDict(nms=dict(type="nms", iou_threshold=0.5), max_per_img=9)
    kept = head._bbox_post_process(candidates, cfg, rescale=True, img_meta={"scale_factor": (2, 2)})
    torch.testing.assert_close(kept.bboxes, torch.tensor([[0, 0, 10, 10.5], [0, 0, 10, 11], [25, 25, 30, 30]]))
