import math

import mmcv.ops
import pytest
import torch
from helpers import COMPILED, classic_only, lite_only
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttnFunction
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from mmdet.registry import MODELS

from mmdet_sar.compat import kernels, probe, threads

ROIS = torch.tensor([[0, 1.5, 2, 17, 13], [1, -6, -3, 9, 30], [1, 40, 40, 50, 50], [0, 8, 8, 8.5, 9]])


def test_compiled_kernels_are_kept_and_only_missing_ones_supplied(monkeypatch):
    def ours():
        return {line.split()[0] for line in probe.report().splitlines()[1:8] if line.endswith("mmdet-sar")}

    missing = {"roi_pool", "deform_roi_pool", "sigmoid_focal_loss"}
    everything = missing | {"nms", "roi_align", "deform_conv2d", "modulated_deform_conv2d"}
    assert ours() == (missing if COMPILED else everything)
    monkeypatch.setenv(kernels.SETTING, "ours")
    assert ours() == everything


@lite_only
def test_an_operator_that_nobody_has_names_itself_and_the_fix():
    with pytest.raises(NotImplementedError, match="box_iou_rotated.*Fix: micromamba"):
        mmcv.ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))


@classic_only
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("kind", ["DeformConv2dPack", "ModulatedDeformConv2dPack", "RoIAlign"])
def test_the_same_weights_give_the_same_result_on_either_kernel(kind, layout, monkeypatch):
    if kind == "RoIAlign":
        module, extra = mmcv.ops.RoIAlign(3, 0.5), [ROIS]
    else:
        module, extra = getattr(mmcv.ops, kind)(4, 6, 3, stride=2, padding=2, dilation=2, groups=2, deform_groups=2), []
        torch.nn.init.normal_(module.conv_offset.weight, std=0.5)
    x = torch.randn(2, 4, 11, 13).contiguous(memory_format=layout).requires_grad_()
    results = []
    for setting in ("auto", "ours"):
        monkeypatch.setenv(kernels.SETTING, setting)
        y = module(x, *extra)
        results.append((y, torch.autograd.grad(y.sin().sum(), [x, *module.parameters()])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@classic_only
def test_the_default_is_bit_for_bit_mmcvs_kernel():
    from mmcv.ops.roi_align import RoIAlignFunction

    x = torch.randn(2, 4, 11, 13)
    assert torch.equal(mmcv.ops.RoIAlign(3, 0.5)(x, ROIS), RoIAlignFunction.apply(x, ROIS, 3, 0.5, 0, "avg", True))


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 0, 2]), (1, [1, 2])])
def test_nms_honours_mmcvs_offset(offset, kept):
    # The first two overlap by 2/6, or by 6/12 when a side counts both its ends.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])
    assert mmcv.ops.nms(boxes, torch.tensor([0.8, 0.9, 0.1]), 0.4, offset)[1].tolist() == kept


def test_roi_pool_matches_a_loop_over_mmcvs_bins():
    x = torch.randn(2, 3, 11, 13)
    expected = torch.zeros(len(ROIS), 3, 2, 4)
    for n, (image, x1, y1, x2, y2) in enumerate(ROIS.tolist()):
        for row in range(2):
            for column in range(4):
                top, bottom = (y1 / 2 + (y2 + 1 - y1) / 4 * edge for edge in (row, row + 1))
                left, right = (x1 / 2 + (x2 + 1 - x1) / 8 * edge for edge in (column, column + 1))
                rows, columns = (
                    slice(max(math.floor(a), 0), max(math.ceil(b), 0)) for a, b in ((top, bottom), (left, right))
                )
                cell = x[int(image), :, rows, columns]
                expected[n, :, row, column] = cell.amax((1, 2)) if cell.numel() else 0
    torch.testing.assert_close(mmcv.ops.RoIPool((2, 4), 0.5)(x, ROIS), expected)


def test_focal_loss_matches_mmdets_python_version():
    logits, target = torch.randn(20, 3), torch.randint(4, (20,))
    expected = py_sigmoid_focal_loss(logits, torch.eye(4)[target, :3], gamma=1.5, alpha=0.3, reduction="none")
    torch.testing.assert_close(mmcv.ops.sigmoid_focal_loss(logits, target, 1.5, 0.3, None, "none"), expected)
    torch.testing.assert_close(mmcv.ops.sigmoid_focal_loss(logits, target, 1.5, 0.3), expected.sum() / 20)


def test_deform_roi_pool_pack_starts_as_roi_align_and_learns_offsets():
    pack, x = mmcv.ops.DeformRoIPoolPack(3, 4, 8, spatial_scale=0.5), torch.randn(2, 4, 11, 13)
    result = pack(x, ROIS)
    torch.testing.assert_close(result, mmcv.ops.RoIAlign(3, 0.5)(x, ROIS))
    result.square().sum().backward()
    assert pack.offset_fc[-1].weight.grad.any()


def test_openmp_never_shrinks_a_team():
    runtime = threads.openmp()
    assert runtime.omp_get_dynamic() == 0
    runtime.omp_set_dynamic(1)
    threads.install()
    assert runtime.omp_get_dynamic() == 0


@pytest.mark.parametrize(
    ("method", "second"), [("naive", None), ("linear", 0.8 * 0.4), ("gaussian", 0.8 * math.exp(-0.72))]
)
def test_soft_nms_worked_by_hand(method, second):
    # The first two overlap by 0.6.
    boxes, scores = torch.tensor([[0.0, 0, 10, 6], [0, 0, 10, 10], [20, 0, 30, 10]]), torch.tensor([0.8, 0.9, 0.5])
    found, order = mmcv.ops.soft_nms(boxes, scores, 0.3, method=method)
    assert order.tolist() == [1, 2, 0][: 3 if second else 2]
    assert found[:, 4].tolist() == pytest.approx([0.9, 0.5, second][: len(order)])
    assert torch.equal(found[:, :4], boxes[order])


@lite_only
def test_deformable_attention_has_a_kernel_for_any_device():
    value, places, weights = (
        torch.randn(1, 12, 2, 3),
        torch.tensor([1.5 / 4, 2.5 / 3]).expand(1, 1, 2, 1, 1, 2),
        torch.ones(1, 1, 2, 1, 1),
    )
    result = MultiScaleDeformableAttnFunction.apply(
        value, torch.tensor([[3, 4]]), torch.tensor([0]), places, weights, 64
    )
    torch.testing.assert_close(result[0, 0], value[0, 9].flatten())


def test_dyhead_runs_and_gives_what_mmcvs_kernel_gives(monkeypatch):
    neck = MODELS.build(dict(type="DyHead", in_channels=16, out_channels=16, num_blocks=1, zero_init_offset=False))
    levels, results = [torch.randn(2, 16, side, side + 1) for side in (12, 6, 3)], []
    for setting in ("auto", "ours"):
        monkeypatch.setenv(kernels.SETTING, setting)
        results.append(neck(levels))
    assert [each.shape for each in results[1]] == [level.shape for level in levels]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_sample_exactly_one_pixel_outside_has_no_gradient():
    image, offset = torch.arange(1.0, 10).view(1, 1, 3, 3), torch.zeros(1, 18, 3, 3, requires_grad=True)
    mmcv.ops.deform_conv2d(image, offset, torch.ones(1, 1, 3, 3), 1, 1).sum().backward()
    at_the_corner = offset.grad[..., 0, 0].reshape(3, 3, 2)
    assert at_the_corner.abs().sum(2).nonzero().tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
