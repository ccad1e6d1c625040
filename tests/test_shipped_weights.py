import numpy as np
import pytest
import torch
from helpers import last_scores, run_tool, write_raster
from mmdet.apis import DetInferencer, inference_detector
from mmdet.models import GFLHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_overlaps
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from ssdd_mosaic import chips, mosaic

from mmdet_sar.apis import detect, find_checkpoint, find_config, load_config, load_model
from mmdet_sar.running.devices import for_inference
from mmdet_sar.running.predictors import open_in_torch
from mmdet_sar_core.files.shipped import WEIGHTS_DIR
from mmdet_sar_core.labels import read_labels
from mmdet_sar_core.predictors.onnx_runtime import OnnxPredictor
from mmdet_sar_core.rasters.scaling import compress
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.streets import simulate_street


def test_each_model_is_small_and_has_a_card_and_terms():
    models = list(WEIGHTS_DIR.glob("*.safetensors"))
    assert models
    for path in models:
        assert path.stat().st_size <= 20e6
        assert "esearch only" in path.with_suffix(".md").read_text("utf-8")
        assert f"`{path.stem}`" in (WEIGHTS_DIR / "TERMS.md").read_text("utf-8")


def test_ships_are_found_in_a_16_bit_scene_through_mmdets_own_apis(rng, tmp_path):
    scene = simulate_scene(rng, (250, 330), 8)
    path = str(write_raster(tmp_path / "a.tif", (np.sqrt(scene.intensity) * 90).astype("u2")))
    found = inference_detector(load_model("ships"), path).pred_instances
    overlaps = bbox_overlaps(torch.tensor(scene.boxes).float(), found.bboxes[found.scores > 0.3])
    assert (overlaps.amax(1) > 0.3).sum() >= 7
    assert overlaps.shape[1] <= 10

    inferencer = DetInferencer(find_config("denodet_ships"), find_checkpoint("ships"), "cpu", show_progress=False)
    assert inferencer(path)["predictions"][0]["scores"] == pytest.approx(found.scores.tolist(), abs=1e-5)


def pycocotools_ap50(corners_by_name, found):
    ids = {name: number for number, name in enumerate(corners_by_name, 1)}
    boxes = [(ids[name], box) for name, corners in corners_by_name.items() for box in corners]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number} for number in ids.values()],
        "categories": [{"id": 1}],
        "annotations": [
            dict(id=number, image_id=image, category_id=1, iscrowd=0, area=1, bbox=[x1, y1, x2 - x1, y2 - y1])
            for number, (image, (x1, y1, x2, y2, *_)) in enumerate(boxes, 1)
        ],
    }
    truth.createIndex()
    results = truth.loadRes([{**each, "image_id": ids[each["file_name"]], "category_id": 1} for each in found])
    scoring = COCOeval(truth, results, "bbox")
    vars(scoring.params).update(iouThrs=[0.5], maxDets=[len(found)], areaRng=[[0, np.inf]], areaRngLbl=["all"])
    scoring.evaluate()
    scoring.accumulate()
    return scoring.eval["precision"].mean()


@pytest.fixture(scope="module")
def ap50_of_chips(real_data):
    root = real_data / "ssdd"
    images = read_labels(root / "Annotations", root / "JPEGImages", image_set=root / "ImageSets/Main/test.txt").images
    found = detect([image.path for image in images], score_thr=0.03)
    return pycocotools_ap50({image.path.name: image.boxes for image in images}, found)


def test_ships_reach_their_score_on_ssdd_through_detect(ap50_of_chips):
    assert ap50_of_chips == pytest.approx(0.960, abs=0.003)


@pytest.mark.parametrize("tile", [512, 1024])
def test_the_same_chips_laid_into_one_scene_score_within_a_point(tile, ap50_of_chips):
    pieces = chips()
    scene, truth = mosaic(pieces, 8000)
    assert len(truth) == sum(len(corners) for _, corners in pieces)
    found = detect(scene, tile=tile, score_thr=0.03)
    assert pycocotools_ap50({"array_0": truth}, found) == pytest.approx(ap50_of_chips, abs=0.01)


def test_vehicles_reach_their_score(real_data, tmp_path):
    run_tool("test", load_config("df_rcnn_mobilenet"), tmp_path, "vehicles")
    assert last_scores(tmp_path)["sar/F1@0.50"] == pytest.approx(0.884, abs=0.01)


def test_box_voting_worked_by_hand():
    head = MODELS.build(load_config("denodet_ships_upright").model.bbox_head)
    candidates = InstanceData(
        bboxes=torch.tensor([[0.0, 0, 20, 20], [0, 0, 20, 25], [0, 0, 20, 22], [50, 50, 60, 60]]),
        scores=torch.tensor([0.8, 0.4, 0.3, 0.2]),
        labels=torch.tensor([0, 0, 1, 0]),
    )
    cfg = ConfigDict(nms=dict(type="nms", iou_threshold=0.5), max_per_img=9)
    kept = head._bbox_post_process(candidates, cfg, rescale=True, img_meta={"scale_factor": (2, 2)})
    torch.testing.assert_close(kept.bboxes, torch.tensor([[0, 0, 10, 10.5], [0, 0, 10, 11], [25, 25, 30, 30]]))


@pytest.mark.parametrize("score_thr", [0.03, 0.001])
def test_the_fast_path_gives_what_mmdets_gfl_head_gives(score_thr, rng):
    # Cut so that ships touch the edges.
    amplitude = np.sqrt(simulate_scene(rng, (300, 300), 25).intensity)[40:264, 30:286]
    image, model = torch.from_numpy(compress(amplitude)[None, None]).float(), load_model("ships-upright")
    model.bbox_head.test_cfg.score_thr = score_thr
    samples = [DetDataSample(metainfo={"img_shape": amplitude.shape})]
    with torch.no_grad():
        (expected,) = GFLHead.predict(model.bbox_head, model.extract_feat((image - 60) / 45), samples)
        fast = for_inference(model, torch.device("cpu"))
        (actual,) = fast.bbox_head.predict(fast.extract_feat((image - 60) / 45), samples)
    expected, actual = expected[:12], actual[:12]
    torch.testing.assert_close(actual.bboxes, expected.bboxes, atol=0.01, rtol=0)
    torch.testing.assert_close(actual.scores, expected.scores, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "config"), [("ships", "denodet_ships"), ("vehicles", "df_rcnn_mobilenet")])
def test_the_shipped_onnx_file_finds_what_its_weights_find_in_torch(name, config, rng):
    amplitude = np.sqrt(simulate_scene(rng, (300, 420), 12, coast=True).intensity) * 90
    image = amplitude.astype("u2") if name == "ships" else simulate_street(rng, (300, 420), 12)[0]
    options = dict(tile=256, device="cpu", report=str)
    ours, theirs = detect(image, model=name, **options), detect(image, config=config, checkpoint=name, **options)
    assert len(ours) == len(theirs) >= 10
    for key, tolerance in (("bbox", 0.05), ("score", 1e-3), ("length_px", 0.15), ("width_px", 0.15)):
        np.testing.assert_allclose(
            *([each[key] for each in sorted(found, key=lambda each: each["bbox"])] for found in (ours, theirs)),
            atol=tolerance,
        )


@pytest.mark.parametrize("name", ["despeckle", "d2se-cnn", "id-cnn"])
def test_the_shipped_onnx_file_despeckles_as_its_weights_do_in_torch(name, rng):
    tiles, looks = [rng.exponential(size=(70, 90, 1)).astype("f4")], np.float32([1])
    exported, trained = OnnxPredictor(WEIGHTS_DIR / f"{name}.onnx"), open_in_torch(name, "despeckle", "cpu")
    np.testing.assert_allclose(*(each(tiles, looks=looks)["despeckled"] for each in (exported, trained)), rtol=1e-3)
    assert exported.manifest.true_mean == trained.manifest.true_mean is True
