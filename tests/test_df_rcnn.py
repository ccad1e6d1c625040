import itertools
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import shapely
import torch
import torch.nn.functional as F
import torchvision
from huggingface_hub import hf_hub_download
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData

from mmdet_sar.apis import load_config, shipped_configs
from mmdet_sar.models.heads.anchor_assigner import planar_overlaps
from mmdet_sar.models.necks.fusion import LocalResponseNorm
from mmdet_sar.pictures.offsets import offset_figure

CONFIGS = [name for name, path in shipped_configs().items() if path.parent.name == "df_rcnn"]


def sample(size, boxes):
    meta = {"img_shape": size, "pad_shape": size, "ori_shape": size, "scale_factor": (1, 1)}
    boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
    return DetDataSample(metainfo=meta, gt_instances=InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes)).long()))


@pytest.mark.parametrize("name", CONFIGS)
def test_each_config_takes_a_step_that_reaches_every_parameter(name):
    cfg = load_config(name).model
    cfg.roi_head.bbox_head.fc_out_channels = 16
    model = MODELS.build(cfg)
    loss = model.parse_losses(model.loss(torch.randn(1, 3, 48, 64), [sample((48, 64), [8, 9, 40, 28])]))[0]
    loss.backward()
    assert loss.isfinite()
    assert [key for key, p in model.named_parameters() if p.requires_grad and p.grad is None] == []


def test_a_batch_with_no_objects_trains():
    model = MODELS.build(load_config("df_rcnn_mobilenet").model)
    model.rpn_head.init_weights()
    loss = model.parse_losses(model.loss(torch.randn(2, 3, 48, 64), [sample((48, 64), []) for _ in range(2)]))[0]
    loss.backward()
    assert 0 < loss < 10
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


def test_the_deformable_backbone_starts_as_imagenets_vgg():
    backbone = MODELS.build(load_config("df_rcnn_vgg16_135").model.backbone)
    backbone.init_weights()
    reference = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    with safetensors.safe_open(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"), "pt") as file:
        reference.load_state_dict({key: file.get_tensor(f"features.{key}") for key in reference.state_dict()})
    x = torch.randn(1, 3, 48, 64)
    torch.testing.assert_close(backbone(x), tuple(reference[:end](x) for end in (4, 16, 30)), atol=1e-3, rtol=1e-4)
    assert [key for key in backbone.state_dict() if key.endswith("offset.bias")] == [
        f"features.{n}.conv_offset.bias" for n in (2, 14, 28)
    ]


def test_anchors_are_the_papers_table_1():
    anchors = MODELS.build(load_config("df_rcnn_vgg16_135").model.rpn_head).prior_generator.base_anchors[0]
    table = [(20, 20), (14, 28), (28, 14), (30, 30), (21, 42), (42, 21), (40, 40), (28, 56), (57, 28)]
    assert torch.cdist(torch.tensor(table).float(), anchors[:, 2:] - anchors[:, :2], p=np.inf).amin(1).max() < 1


@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_planar_overlaps_are_mmdets(mode):
    first, second = (torch.rand(count, 2, 2).cumsum(1).flatten(1) * 50 for count in (7, 30))
    torch.testing.assert_close(planar_overlaps(first, second, mode), bbox_overlaps(first, second, mode))


def test_a_bus_gets_about_as_many_anchors_as_a_car_and_its_others_are_not_background():
    head = MODELS.build(load_config("df_rcnn_mobilenet").model).rpn_head
    anchors = InstanceData(priors=head.prior_generator.grid_priors([(80, 80)], device="cpu")[0])
    truth = sample((320, 320), [[10, 10, 26, 26], [100, 100, 260, 250]]).gt_instances
    owners = head.assigner.assign(anchors, truth).gt_inds
    near = bbox_overlaps(truth.bboxes, anchors.priors)[1] >= 0.5
    assert 1 <= (owners == 1).sum() <= (owners == 2).sum() * 3 <= 75 < near.sum()
    assert (owners[near] != 0).all()


def test_offsets_do_not_depend_on_the_backbones_scale():
    neck = MODELS.build(load_config("df_rcnn_mobilenet").model.neck)
    for name, parameter in neck.named_parameters():
        if "conv_offset" in name:
            torch.nn.init.normal_(parameter, std=0.05)
    maps = [torch.randn(2, width, 32 >> level, 32 >> level) for level, width in enumerate((24, 32, 96, 160))]
    torch.testing.assert_close(neck([10 * x for x in maps]), neck(maps), atol=1e-2, rtol=0)


def test_lrn_is_torchs():
    x = torch.randn(2, 9, 4, 5) * 10
    torch.testing.assert_close(LocalResponseNorm(9)(x), F.local_response_norm(x, 5, alpha=1, beta=0.5))


def test_fusion_gives_stride_4_on_odd_sizes():
    backbone = MODELS.build(dict(type="ResNet", depth=18, base_channels=4))
    neck = MODELS.build(
        dict(type="DFRCNNFusionNeck", in_channels=(4, 8, 16, 32), in_strides=(4, 8, 16, 32), out_channels=8)
    )
    assert neck(backbone(torch.randn(1, 3, 75, 101)))[0].shape == (1, 8, 19, 26)


def test_proposals_cover_a_car_park_of_a_thousand():
    model = MODELS.build(load_config("df_rcnn_mobilenet").model)
    head, (height, width) = model.rpn_head, (25 * 44, 40 * 24)
    cars = torch.tensor([[x, y, x + 20, y + 40] for x in range(0, width, 24) for y in range(0, height, 44)]).float()
    # An ideal RPN: every anchor that overlaps a car fires and regresses onto it, some cars more surely than others.
    anchors = head.prior_generator.grid_priors([(height // 4, width // 4)], device="cpu")[0]
    centres = (anchors[:, :2] + anchors[:, 2:]) / 2
    nearest = (centres[:, 0] // 24).long().clamp(0, 39) * 25 + (centres[:, 1] // 44).long().clamp(0, 24)
    fires = bbox_overlaps(anchors, cars[nearest], is_aligned=True) > 0.35
    logits = torch.where(fires, 1 + nearest / 100, -5.0).view(1, height // 4, width // 4, -1).permute(0, 3, 1, 2)
    deltas = head.bbox_coder.encode(anchors, cars[nearest]).view(1, height // 4, width // 4, -1).permute(0, 3, 1, 2)
    (proposals,) = head.predict_by_feat([logits], [deltas], batch_img_metas=[{"img_shape": (height, width)}])
    assert fires.sum() > 50_000
    assert (bbox_overlaps(cars, proposals.bboxes).amax(1) > 0.9).all()
    assert model.test_cfg.rcnn.max_per_img > len(cars)


def test_the_offset_picture_shows_the_learned_shift(rng):
    cfg = load_config("df_rcnn_mobilenet")
    cfg.model.test_cfg.rpn.max_per_img = 20
    model = MODELS.build(cfg.model).eval()
    # y before x, in cells of 4 pixels.
    model.neck.branches[0][1].conv_offset.bias.data[:18] = torch.tensor([0.5, -2.0]).repeat(9)
    # x before y, in tenths of the RoI.
    pool = model.roi_head.bbox_roi_extractor.roi_layers[0]
    pool.offset_fc[-1].bias.data[:49] = 1
    image = torch.tensor(rng.random((1, 3, 64, 96)), dtype=torch.float32)
    axes = offset_figure(model, lambda: model.predict(image, [sample((64, 96), [])])[0]).axes
    regular, learned = (line.get_xydata() for line in axes[0].lines)
    np.testing.assert_allclose(learned - regular, [[-8, 2]] * 9, atol=1e-4)
    regular, learned = (line.get_xydata() for line in axes[-1].lines)
    np.testing.assert_allclose(learned - regular, [[np.ptp(regular[:, 0]) * 7 / 60, 0]] * 49, atol=1e-4)


def test_no_dota_pixel_is_in_two_parts(real_data):
    cfg, owners = load_config("df_rcnn_mobilenet"), {}
    for split in ("train", "val", "test"):
        dataset = DATASETS.build(cfg[f"{split}_dataloader"].dataset)
        for info in map(dataset.get_data_info, range(len(dataset))):
            left, top, width, height = info.get("window", (0, 0, info["width"], info["height"]))
            owners.setdefault(info["img_path"], []).append((split, shapely.box(left, top, left + width, top + height)))
    assert len(owners) == 22 + 86 + 8
    for parts in owners.values():
        assert not any(a != b and (one & other).area for (a, one), (b, other) in itertools.combinations(parts, 2))


def test_the_vehicle_splits_share_no_scene(real_data):
    cfg, names = load_config("df_rcnn_vgg16_135"), {}
    for split in ("train", "val", "test"):
        dataset = DATASETS.build(cfg[f"{split}_dataloader"].dataset)
        infos = [dataset.get_data_info(index) for index in range(len(dataset))]
        assert all(info["instances"] for info in infos)
        names[split] = {Path(info["img_path"]).stem for info in infos}
    assert sum(map(len, names.values())) == len(set().union(*names.values())) == 22 + 86
    assert {name[:4] for name in names["train"] if not name.isdigit()} == {"MOS1"}
    assert all(name.startswith("Munich") or int(name) % 4 == 0 for name in names["test"])
    assert not any(
        name.startswith("Munich") or name.isdigit() and int(name) % 4 == 0 for name in names["train"] | names["val"]
    )
