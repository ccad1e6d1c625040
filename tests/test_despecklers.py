import itertools

import cv2
import numpy as np
import pytest
import torch
from helpers import last_scores, run_tool
from scipy import ndimage, stats
from skimage import metrics

from mmdet_sar.apis import load_config
from mmdet_sar.datasets import AddSARSpeckle, SARSpeckleDataset
from mmdet_sar.evaluation.despeckle_metric import blind_scores, reference_scores
from mmdet_sar.models import D2SECNN, IDCNN, LocalSpeckleFilter
from mmdet_sar_core.rasters.flat_regions import estimate_looks, flat_regions
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.terrain import land


@pytest.mark.parametrize(("looks", "blur"), [(1, 0), (1 / 1.2, 0), (4.4, 0), (1, 0.8), (4.4, 0.8), (20, (1.2, 0.5))])
def test_speckle_is_gamma_and_correlated_as_asked(looks, blur, rng):
    noise = speckle(rng, (600, 500), looks, blur)
    assert stats.kstest(noise[::5, ::5].ravel(), stats.gamma(looks, scale=1 / looks).cdf).statistic < 0.02
    assert (np.corrcoef(noise[:, 1:].ravel(), noise[:, :-1].ravel())[0, 1] > 0.3) == bool(blur)


@pytest.mark.parametrize(("looks", "blur"), [(1, 0), (4.4, 0), (4.4, 0.8), (12, 0)])
def test_looks_are_found_among_fields_and_towns(looks, blur, rng):
    scenes = [land(rng, (256, 256)) * speckle(rng, (256, 256), looks, blur) for _ in range(4)]
    assert estimate_looks(scenes) == pytest.approx(looks, rel=0.15)


def test_flat_regions_avoid_texture_and_nodata(rng):
    scene = speckle(rng, (128, 256), 4)
    scene[:, :128] *= np.exp(rng.normal(0, 1, (128, 128)))
    scene[:64] = 0
    assert [(left >= 128, top >= 64) for left, top, _, _ in flat_regions(scene)] == [(True, True)] * 4


def test_the_network_is_the_papers():
    model = D2SECNN()
    convolutions = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [(each.in_channels, each.out_channels) for each in convolutions] == [(4, 64), *[(64, 64)] * 11, (64, 4)]
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(413_000, rel=0.005)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in IDCNN().modules()) == 8


def test_the_identity_start_passes_every_pixel_and_then_learns_to_heed_the_looks():
    model, clean, looks = D2SECNN(with_looks=True, identity_start=True), torch.rand(2, 1, 16, 24) + 0.01, torch.ones(2)
    model.init_weights()
    torch.testing.assert_close(model.train()(clean, looks), clean.sqrt(), atol=1e-3, rtol=0)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    model(clean * torch.rand_like(clean), looks, clean, mode="loss")["loss_pixels"].backward()
    optimiser.step()
    assert not torch.equal(model(clean, looks), model(clean, 9 * looks))


@pytest.mark.parametrize("switches", itertools.product([True, False], [True, False], ["l1", "l2"], [0, 0.002]))
def test_each_ablation_takes_odd_sizes_and_reaches_every_parameter(switches):
    model, clean = D2SECNN(*switches, channels=32), torch.rand(2, 1, 21, 34)
    losses = model(clean * torch.rand_like(clean), torch.ones(2), clean, mode="loss")
    sum(losses.values()).backward()
    assert ("loss_tv" in losses) == bool(switches[3])
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model.eval()(clean[..., :1, :3], torch.ones(2)).shape == (2, 1, 1, 3)


@pytest.mark.parametrize("method", ["lee", "kuan"])
def test_local_filters_follow_their_formulas_beside_a_bright_target(method, rng):
    image = rng.gamma(3, 1 / 3, (41, 60))
    image[10, 10] = 1e6
    mean = ndimage.generic_filter(image, np.mean, 7)
    weight = np.clip(1 - mean**2 / 3 / ndimage.generic_filter(image, np.var, 7), 0, 1)
    expected = mean + weight / (1 + 1 / 3 if method == "kuan" else 1) * (image - mean)
    actual = LocalSpeckleFilter(method).despeckle_tiles(image[None].astype("f4"), [3])[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_scores_equal_scikit_images_and_hand_worked_values(rng):
    clean = rng.random((30, 41))
    result = clean + rng.normal(0, 0.1, clean.shape) ** 2
    clipped = result.clip(0, 1)
    assert reference_scores(result**2, clean**2) == pytest.approx(
        {
            "PSNR": metrics.peak_signal_noise_ratio(clean, clipped, data_range=1),
            "SSIM": metrics.structural_similarity(clean, clipped, data_range=1),
            "MSE": metrics.mean_squared_error(clean, clipped),
        }
    )
    scores = blind_scores(np.array([[1.0, 3, 0]]), np.array([[2.0, 3, 0]]), [(0, 0, 2, 1)])
    assert scores == pytest.approx({"ENL": 4, "Cv": 0.5, "ratio_mean": 1.5, "ratio_variance": 0.25})


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    home, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for folder, count in (("BSD400", 25), ("Set12", 2)):
        (home / "gray-clean" / folder).mkdir(parents=True)
        for index in range(count):
            picture = cv2.resize(rng.integers(40, 220, (3, 3), np.uint8), (63, 50), interpolation=cv2.INTER_CUBIC)
            cv2.imwrite(str(home / "gray-clean" / folder / f"{index}.png"), picture)
    return home


def test_the_split_is_six_two_two_and_only_test_speckle_repeats(pictures):
    shares = ((0, 0.6), (0.6, 0.8), (0.8, 1))
    parts = [SARSpeckleDataset(data_root=pictures / "gray-clean/BSD400", share=share) for share in shares]
    assert [len(part) for part in parts] == [15, 5, 5]
    assert len({info["img_path"] for part in parts for info in part}) == 25
    for seed, repeats in ((0, True), (None, False)):
        first, second = (AddSARSpeckle(seed=seed)({"img": np.ones((9, 9)), "looks": 1})["img"] for _ in range(2))
        assert np.array_equal(first, second) == repeats


@pytest.mark.parametrize(
    ("name", "bf16"),
    [("d2se_cnn_bsd_short", False), ("id_cnn_bsd_short", False), ("despeckle_unet", False), ("despeckle_unet", True)],
)
def test_each_network_learns_through_the_tools(name, bf16, pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(pictures))
    cfg = load_config(name)
    cfg.model.channels = (12, 12, 12) if "unet" in name else 12
    cfg.custom_hooks[0].bf16 = bf16
    cfg.train_dataloader.update(batch_size=4, num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.times = 640 // (24 if "unet" in name else 15)
    next(step for step in cfg.train_dataloader.dataset.pipeline if step.type == "RandomBackscatter").size = 32
    cfg.train_cfg.max_epochs, cfg.optim_wrapper.optimizer.lr = 1, 8e-3
    cfg.param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
    run_tool("train", cfg, tmp_path)
    run_tool("test", cfg, tmp_path / "test", tmp_path / "epoch_1.pth", "--show-dir", "seen")
    # The noisy pictures score 12.5 dB.
    assert last_scores(tmp_path / "test")["despeckle/PSNR"] > 17
    height, width = cv2.imread(str(next(tmp_path.glob("test/*/seen/*.png")))).shape[:2]
    assert width > 3.5 * height


def test_a_baseline_is_scored_with_no_checkpoint(pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(pictures))
    run_tool("test", load_config("kuan_bsd"), tmp_path, "none")
    scores = last_scores(tmp_path)
    assert scores["despeckle/PSNR"] > 24
    assert scores["despeckle/ENL"] > 10
