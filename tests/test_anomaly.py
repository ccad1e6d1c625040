import csv
import json
from functools import partial

import cv2
import numpy as np
import pytest
import rasterio
import shapely
import torch
import torch.nn.functional as F
from affine import Affine
from helpers import last_scores, run_tool, train_on_two_ranks, write_raster
from mmdet.registry import MODELS
from mmengine.dataset import default_collate
from rasterio.warp import transform
from scipy import stats
from scipy.spatial.distance import mahalanobis
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score

from mmdet_sar import apis
from mmdet_sar.datasets import LoadSARRaster, PasteAnomalies, RandomSceneCrop, ScaleSARRaster, SceneAnomalyDataset
from mmdet_sar.datasets.transforms.scatterers import grain_of
from mmdet_sar.errors import InputError
from mmdet_sar.models import GaussianDensityHead, JointAnomalyHead
from mmdet_sar.models.anomaly.detector import _resampler
from mmdet_sar.models.anomaly.local_head import neighbour_mean
from mmdet_sar.running.models import save_model
from mmdet_sar_core.filters.tails import Alarms, Tail
from mmdet_sar_core.jobs.anomaly_labels import auroc
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.streets import draw_car, simulate_fields

score = partial(apis.score_anomaly, report=str)


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), picture[..., ::-1] if picture.ndim == 3 else picture)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Fields in the MVTec layout, with cars for anomalies."""
    home, rng = tmp_path_factory.mktemp("anomaly"), np.random.default_rng(0)
    root = home / "scene-anomaly"
    for part, count in (("train/good", 60), ("test/good", 30), ("test/car", 12)):
        for index in range(count):
            picture = simulate_fields(rng, (96, 96))
            if part == "test/car":
                before = picture.copy()
                draw_car(rng, picture, rng.uniform(30, 66, 2), rng.uniform(0, 360))
                save(root / "ground_truth/car" / f"{index}_mask.png", (picture != before).any(2) * np.uint8(255))
            save(root / part / f"{index}.png", picture)
    write_raster(root / "objects" / "a.png", np.full((4, 9, 30), 255, "u1"), "PNG")
    return home


@pytest.fixture(scope="module")
def model(home):
    return apis.fit_anomaly(home / "scene-anomaly", home / "model", config="paste_local_tiny", report=str)


def test_the_density_is_ledoit_wolfs_with_fewer_images_than_features():
    head, normal, new = GaussianDensityHead(24), torch.randn(10, 24), torch.randn(1, 24, 3, 3)
    head.fit(normal)
    oracle = LedoitWolf().fit(normal.numpy())
    expected = mahalanobis(new.mean((2, 3))[0].numpy(), oracle.location_, oracle.precision_)
    assert head.heat([new], (9, 9)).max().item() == pytest.approx(expected, rel=1e-4)


def test_grad_cam_equals_autograds():
    head, features = GaussianDensityHead(24), torch.randn(3, 24, 4, 5, requires_grad=True)
    (gradient,) = torch.autograd.grad(head.classify(features.mean((2, 3)))[-1][:, 1].sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1, keepdim=True).relu()
    torch.testing.assert_close(head.grad_cam([features]), expected)


@pytest.mark.parametrize("side", [37, 256])
def test_resizing_equals_torchs(side):
    x = torch.rand(1, 1, side, side)
    matrix = _resampler(100, side, x)
    expected = F.interpolate(x, 100, mode="bilinear", antialias=True)
    torch.testing.assert_close(matrix @ x @ matrix.T, expected, atol=1e-4, rtol=0)


def test_auroc_equals_scikit_learns_with_ties(rng):
    scores, truth = rng.integers(0, 9, 500), rng.random(500) < 0.3
    assert auroc(scores[~truth], scores[truth] + 1) == pytest.approx(roc_auc_score(truth, scores + truth))


@pytest.mark.parametrize(("held_out", "rate"), [(19, 0.05), (83, 0.05), (99, 0.01), (30, 0.2)])
def test_the_threshold_gives_at_most_the_rate_asked_for(held_out, rate):
    detector, passed = MODELS.build(apis.load_config("paste_local_tiny").model), []
    for scores in torch.rand(1500, held_out):
        detector.calibrate(scores, rate)
        passed.append(1 - float(detector.threshold))
    assert rate - 1 / (held_out + 1) < np.mean(passed) < 1.06 * rate


def test_held_out_images_are_not_learned_from_and_too_few_are_counted(home, cli, tmp_path):
    root = home / "scene-anomaly"
    train, held = (
        {x["img_path"] for x in SceneAnomalyDataset(data_root=root, part=p)} for p in ("train", "calibration")
    )
    assert (len(train), len(held), len(train | held)) == (41, 19, 60)
    assert all("train" in path for path in train | held)
    assert "needs 103" in cli("anomaly", "fit", root, "-o", tmp_path / "m", "--false-alarms", 0.01, status=1)
    assert "0.05" in cli("anomaly", "fit", root, "-o", tmp_path / "m", "--false-alarms", 5, status=1)


@pytest.mark.parametrize("cut_paste", [False, True])
@pytest.mark.parametrize("bands", [1, 3, 5])
def test_the_mask_marks_what_was_pasted(bands, cut_paste, rng):
    scene = rng.uniform(0, 255, (64, 80, bands)).astype("f4")
    for _ in range(20):
        results = PasteAnomalies(prob=1, cut_paste=cut_paste)({"img": scene})
        changed = (results["img"] != scene).any(2)
        assert results["mask"].any()
        assert changed[results["mask"]].all()
        assert not (changed & ~cv2.dilate(results["mask"].view("u1"), np.ones((21, 21))).view(bool)).any()


def test_speckle_gets_scatterers_of_its_own_grain_and_a_photograph_none(rng):
    paste = PasteAnomalies(prob=1, scatterers=1)
    for blur in (0.7, 1.5):
        scene = 40 * np.sqrt(speckle(rng, (128, 128), 1, blur))[..., None]
        assert grain_of(scene) == pytest.approx(blur, rel=0.25)
        pasted = [paste({"img": scene}) for _ in range(10)]
        assert all(each["points"].sum() == each["mask"].sum() < 400 for each in pasted)
        assert np.median([each["img"][each["mask"]].max(initial=0) for each in pasted]) > scene.max()
    for picture in (simulate_fields(rng, (128, 128)), simulate_fields(rng, (128, 128))[..., :1]):
        assert not paste({"img": picture.astype("f4")})["points"].any()


def test_the_density_scores_what_was_never_pasted():
    head = JointAnomalyHead((2, 4, 12)).eval()
    normal = [torch.randn(20, width, side, side) for width, side in ((3, 128), (2, 32), (4, 16), (12, 8))]
    head.fit(head.embed(normal))
    odd = [each[:1].clone() for each in normal]
    odd[3][..., 2:5, 2:5] *= 4
    heat = head.heat(odd, (128, 128))[0, 0]
    assert heat[56, 56] > head.heat(normal, (128, 128)).max() + 2
    assert head.heat([each[..., :1, :1] for each in odd], (1, 1)).isfinite().all()


def test_the_one_built_up_image_of_five_gives_over_half_the_crops(rng):
    images = [rng.normal(120, 50 if index == 0 else 2, (40, 40, 3)).astype("f4") for index in range(5)]
    crops = RandomSceneCrop(16), RandomSceneCrop(16, busiest_of=5)
    plain, busy = (np.mean([crop({"img": image})["img"].std() > 20 for image in images * 200]) for crop in crops)
    assert (plain, busy) == (0.2, pytest.approx(0.6, abs=0.06))


@pytest.mark.parametrize(("objects", "doubt"), [(None, 2), ("objects", 0)])
def test_fine_features_count_for_less_without_cut_outs(objects, doubt, home, tmp_path):
    cfg = apis.load_config("paste_local_tiny")
    del cfg.model.head["details_doubt"]
    cfg.train_dataloader.dataset.draws = 16
    root = home / "scene-anomaly"
    path = apis.fit_anomaly(root, tmp_path / "model", config=cfg, objects=objects and root / objects, report=str)
    head = apis.load_model(path).head
    head.details.logit.bias.data += 100
    features = [torch.zeros(1, width, side, side) for width, side in ((3, 64), (8, 16), (16, 8), (32, 4))]
    undoubted = head.details.heat(head._detailed(features), (64, 64))
    torch.testing.assert_close(head.heat(features, (64, 64)), undoubted - doubt)


def test_a_preset_picks_tiangongs_bands_and_each_peaks_alike(rng):
    cube = rng.uniform(1, 2, (20, 30, 54)) * np.arange(1, 55)
    scaled = ScaleSARRaster("peak")(LoadSARRaster("vnir", "amplitude")({"img": cube}))["img"]
    chosen = cube[..., [28, 18, 5]]
    np.testing.assert_allclose(scaled, 255 * chosen / chosen.max((0, 1)), rtol=1e-5)


def test_the_fitted_model_finds_cars_and_both_tools_agree(home, model, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(home))
    run_tool("test", apis.load_config("paste_local_tiny"), tmp_path, model, "--show-dir", "seen")
    scores = last_scores(tmp_path)
    assert min(scores["anomaly/image_AUROC"], scores["anomaly/pixel_AUROC"]) > 0.95
    assert len(list(tmp_path.glob("*/seen/*.png"))) == 42
    assert list(tmp_path.glob("*/roc.png"))

    printed = cli("anomaly", "score", home / "scene-anomaly", "--model", model, "-o", tmp_path / "scores.csv")
    assert f"AUROC {scores['anomaly/image_AUROC']:.3f}; flagged" in printed
    rows = list(csv.DictReader((tmp_path / "scores.csv").open()))
    assert (len(rows), list(rows[0])) == (42, ["path", "score", "anomalous"])
    found = [int(row["anomalous"]) for row in rows if "car" in row["path"]]
    assert np.mean(found) == scores["anomaly/detection_rate"] > 0.8


def test_normal_images_of_any_size_are_flagged_at_the_stated_rate(rng, tmp_path):
    # With 200 held out, the rate of one fit is 5 % give or take 1.5, whatever the training came to.
    cfg = apis.load_config("paste_local_tiny")
    cfg.train_dataloader.dataset.draws = 0
    normal = [simulate_fields(rng, (96, 96)) for _ in range(1000)]
    fitted = apis.fit_anomaly(normal, tmp_path / "m", config=cfg, report=str)
    small = [simulate_fields(rng, (96, 96)) for _ in range(600)]
    assert 0.005 < np.mean([record["anomalous"] for record in score(small, fitted)]) < 0.125
    large = score([simulate_fields(rng, (192, 192)) for _ in range(150)], fitted)
    assert np.mean([each["anomalous"] for each in large]) < 0.2


def test_an_image_larger_than_the_normal_ones_must_pass_a_higher_threshold(model, rng, tmp_path):
    picture, changed = simulate_fields(rng, (300, 300)), apis.load_model(model)
    changed.threshold.fill_(score(picture, model)[0]["score"] - 1)
    changed.tail.copy_(torch.tensor([1e6, 50, float(changed.threshold), 1]))
    # With a scale of 1, the threshold rises by the logarithm of the areas' ratio.
    for times, flagged in ((2, True), (4, False)):
        changed.area.fill_(300**2 / times)
        save_model(changed, tmp_path / str(times))
        assert score(picture, tmp_path / str(times))[0]["anomalous"] == flagged


@pytest.mark.parametrize("draw", ["gumbel", "normal"])
def test_the_tail_keeps_its_rate_for_a_hundred_times_the_area(draw, rng):
    passed, law = [], {"gumbel": stats.gumbel_r, "normal": stats.norm}[draw]
    for cells in law.rvs(size=(400, 99, 25), random_state=rng):
        alarms = Alarms(np.sort(cells.max(1))[94], 25, Tail.of(cells.ravel(), cells.size))
        assert alarms.for_image(5) == alarms.for_image(25) == pytest.approx(alarms.threshold)
        passed.append(1 - law.cdf(alarms.for_image(2500)) ** 2500)
    assert (0.025 if draw == "gumbel" else 0.001) < np.mean(passed) < 0.06


def test_a_large_scene_is_mapped_at_its_own_resolution(model, rng, tmp_path):
    picture = simulate_fields(rng, (900, 1100))
    # On the seams of tiles and of strips.
    draw_car(rng, picture, np.array([560.0, 512]), 80)
    picture[:, :100] = 0
    place = Affine(0.2, 0, 5e5, 0, -0.2, 6e6)
    path = write_raster(tmp_path / "big.tif", picture.transpose(2, 0, 1), crs="EPSG:32632", transform=place, nodata=0)
    (record,) = score(path, model, maps=tmp_path)
    with rasterio.open(tmp_path / "big_heat.tif") as file:
        heat = file.read(1, masked=True)
        assert file.transform == place
    assert record["anomalous"]
    assert record["score"] == pytest.approx(heat.max(), abs=1e-3)
    assert heat.mask[:, :100].all()
    assert heat[:, 100:110].max() < heat.max() - 2
    regions = json.loads((tmp_path / "big_regions.geojson").read_text())["features"]
    best = max(regions, key=lambda region: region["properties"]["score"])
    assert best["properties"]["false_per_megapixel"] < apis.load_model(model).alarms.tail.expected(-np.inf, 1e6) / 100
    (longitude,), (latitude,) = transform("EPSG:32632", "EPSG:4326", [5e5 + 112], [6e6 - 102.4])
    assert shapely.geometry.shape(best["geometry"]).contains(shapely.Point(longitude, latitude))
    assert cv2.imread(str(tmp_path / "big_overlay.png"))[512, 560, 2] > 150


def test_one_large_radar_scene_is_enough_to_fit_and_its_gain_drops_out(rng, tmp_path):
    scene = np.sqrt(rng.gamma(4, 1 / 4, (1300, 1300)))
    fitted = apis.fit_anomaly(scene, tmp_path / "m", units="amplitude", config="paste_local_tiny", report=str)
    new = np.sqrt(rng.gamma(4, 1 / 4, (200, 200)))
    new[90:100, 60:100] *= 6
    first, second = score([new, 1000 * new], fitted)
    assert first["anomalous"]
    point = np.sqrt(rng.gamma(4, 1 / 4, (200, 200)))
    point[60:64, 120:123] = 5
    assert score(point, fitted)[0]["anomalous"]
    assert first["score"] == pytest.approx(second["score"], abs=0.02)


def test_mixed_kinds_of_image_are_refused_by_name(rng, tmp_path):
    arrays = [rng.integers(1, 200, (20, 20, 3), "u1"), rng.integers(1, 999, (20, 20), "u2")]
    with pytest.raises(InputError, match="differs in depth or bands"):
        apis.fit_anomaly(arrays, tmp_path / "m")


def small_paper_config(name, home, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(home))
    cfg = apis.load_config(name)
    cfg.model.backbone.update(base_channels=4, init_cfg=None)
    cfg.model.head.update(in_channels=32, hidden=(32, 16))
    cfg.train_dataloader.update(batch_size=16, num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.pipeline[2].size = 96
    cfg.train_cfg.max_epochs, cfg.default_hooks.checkpoint.interval = 2, 1
    return cfg


def test_the_papers_model_learns_and_its_checkpoint_is_all_that_a_test_needs(home, tmp_path, monkeypatch):
    cfg = small_paper_config("paste_scratch", home, monkeypatch)
    cfg.train_dataloader.dataset.times, cfg.train_cfg.max_epochs = 30, 1
    cfg.param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
    run_tool("train", cfg, tmp_path)
    run_tool("test", cfg, tmp_path / "test", tmp_path / "epoch_1.pth")
    assert last_scores(tmp_path / "test")["anomaly/image_AUROC"] > 0.9


def test_the_papers_model_sees_any_size_and_nodata_alike_in_testing_and_scoring(home, rng, tmp_path, monkeypatch):
    cfg = small_paper_config("paste_scratch", home, monkeypatch)
    cfg.train_cfg.max_epochs = 1
    run_tool("train", cfg, tmp_path)
    apis.publish_weights(cfg, tmp_path / "epoch_1.pth", tmp_path / "m.safetensors")
    picture = simulate_fields(rng, (60, 250))
    picture[:, :30] = 0
    path = write_raster(tmp_path / "own/test/good/a.tif", picture.transpose(2, 0, 1), nodata=0)
    (sample,) = SceneAnomalyDataset(
        data_root=tmp_path / "own", part="test", pipeline=cfg.test_dataloader.dataset.pipeline
    )
    trained, seen = apis.load_model(tmp_path / "m.safetensors"), []
    monkeypatch.setattr(trained, "tile_heat", lambda tiles, run=trained.tile_heat: seen.extend(tiles) or run(tiles))
    (tested,) = trained.test_step(default_collate([sample]))
    assert {tile.shape for tile in seen} == {(96, 96, 3)}
    assert all(tile.all() for tile in seen)
    assert tested.score == pytest.approx(score(path, tmp_path / "m.safetensors")[0]["score"], rel=1e-3)


def test_two_ranks_fit_one_density_and_freeze_on_time(home, tmp_path, monkeypatch):
    cfg = small_paper_config("paste_finetune", home, monkeypatch)
    cfg.model.freeze_after = 1
    first, second = (dump["state"] for dump in train_on_two_ranks(cfg, tmp_path))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    early = apis.load_model(tmp_path / "epoch_1.pth", cfg).state_dict()
    assert [torch.equal(early[key], first[key]) for key in ("backbone.conv1.weight", "head.layers.0.weight")] == [1, 0]

    trained = apis.load_model(tmp_path / "epoch_2.pth", cfg)
    steps = cfg.test_dataloader.dataset.pipeline
    images = torch.stack([x["inputs"] for x in SceneAnomalyDataset(data_root=cfg.data_root, pipeline=steps)])
    torch.testing.assert_close(
        first["head.centre"], trained.head.embed(trained.extract_feat(images)).mean(0), atol=1e-4, rtol=1e-3
    )


def test_a_files_own_unit_wins_over_the_models_and_a_model_of_pictures_refuses_radar(model, rng, tmp_path):
    normal, new = (rng.gamma(4, 1 / 400, shape).astype("f4") for shape in ((23, 64, 64, 1), (64, 64)))
    fitted = apis.fit_anomaly(
        normal, tmp_path / "m", units="intensity", config="paste_local_tiny", epochs=1, report=str
    )
    linear, decibels = score([new, 10 * np.log10(new)], fitted)
    assert decibels["score"] == pytest.approx(linear["score"], abs=0.01)
    with pytest.raises(InputError, match="is radar, and .* was fitted on pictures"):
        score(10 * np.log10(new), model)


def test_an_exported_model_scores_as_its_weights_do(model, rng, tmp_path):
    apis.export_onnx(model, tmp_path / "a.onnx")
    picture = simulate_fields(rng, (100, 130))
    draw_car(rng, picture, np.array([60.0, 50]), 30)
    ((exported,), (trained,)) = (score(picture, each) for each in (tmp_path / "a.onnx", model))
    assert exported == {**trained, "score": pytest.approx(trained["score"], abs=1e-3)}


@pytest.mark.parametrize("shape", [(2, 1, 9, 14), (1, 1, 1, 1), (3, 1, 2, 5)])
def test_the_mean_of_neighbours_agrees_with_pooling(shape):
    cells = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(neighbour_mean(cells), F.avg_pool2d(cells, 3, 1, 1, count_include_pad=False))


@pytest.mark.parametrize(("stored", "doubt"), [(True, 2), (False, 0)])
def test_the_doubt_comes_from_the_weights_whatever_the_config_says(stored, doubt, tmp_path):
    cfg = apis.load_config("paste_local_tiny")
    cfg.model.head.details_doubt = 2
    state = MODELS.build(cfg.model).state_dict()
    if not stored:
        del state["head.details_doubt"]
    torch.save({"state_dict": state}, tmp_path / "weights.pth")
    cfg.model.head.details_doubt = 1
    assert apis.load_model(tmp_path / "weights.pth", cfg).head.details_doubt == doubt
