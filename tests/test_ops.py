import math

import pytest
import torch
import torchvision.ops as tv
from helpers import DEVICES
from hypothesis import given
from hypothesis import strategies as st

from mmdet_sar import ops
from mmdet_sar.ops import deform_conv

DOUBLE = {"dtype": torch.float64, "requires_grad": True}


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    probe = torch.randn_like(expected)
    torch.testing.assert_close(torch.autograd.grad(actual, inputs, probe), torch.autograd.grad(expected, inputs, probe))


def random_rois(count, dtype=torch.float64):
    """On a 2 × 26 × 34 image, some partly and some wholly outside."""
    corner = torch.rand(count, 2, dtype=dtype) * 56 - 14
    return torch.cat([torch.randint(2, (count, 1)), corner, corner + torch.rand(count, 2) * 30], 1)


@pytest.mark.parametrize("device", DEVICES)
@given(
    groups=st.sampled_from([1, 2]),
    deform_groups=st.sampled_from([1, 2, 4]),
    kernel=st.sampled_from([(1, 1), (3, 3), (2, 3)]),
    geometry=st.tuples(*[st.tuples(st.integers(low, 2), st.integers(low, 2)) for low in (1, 0, 1)]),
    modulated=st.booleans(),
)
def test_deform_conv_matches_torchvision(device, groups, deform_groups, kernel, geometry, modulated):
    x = torch.randn(2, 4, 11, 9, device=device, **DOUBLE)
    weight, bias = (
        torch.randn(6, 4 // groups, *kernel, device=device, **DOUBLE),
        torch.randn(6, device=device, **DOUBLE),
    )
    size = torch.conv2d(x.transpose(2, 3), weight, None, *geometry, groups).shape[2:]
    points = deform_groups * kernel[0] * kernel[1]
    # Transposed, so not contiguous; offsets of 4 pixels often leave the map.
    offset = torch.randn(2, 2 * points, *size, device=device, **DOUBLE)
    mask = torch.rand(2, points, *size, device=device, **DOUBLE) if modulated else None
    actual, expected = (
        op(x.transpose(2, 3), offset * 4, weight, bias, *geometry, mask) for op in (ops.deform_conv2d, tv.deform_conv2d)
    )
    assert_same_with_gradients(actual, expected, [x, offset, weight, bias, *([mask] if modulated else [])])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("groups", [1, 2])
def test_deform_conv_in_many_chunks_keeps_result_and_layout(monkeypatch, layout, groups):
    monkeypatch.setattr(deform_conv, "_CPU_CHUNK", 1)
    x = torch.randn(2, 4, 21, 23).double().contiguous(memory_format=layout).requires_grad_()
    inputs = [x, torch.randn(2, 18, 21, 23, **DOUBLE), torch.randn(6, 4 // groups, 3, 3, **DOUBLE)]
    actual = ops.deform_conv2d(*inputs, padding=1)
    assert actual.is_contiguous(memory_format=layout)
    assert_same_with_gradients(actual, tv.deform_conv2d(*inputs, padding=1), inputs)


def test_gradcheck():
    x, rois = torch.randn(2, 2, 4, 5, **DOUBLE), random_rois(3)
    offset, mask, weight = (torch.randn(*shape, **DOUBLE) for shape in [(2, 8, 3, 4), (2, 4, 3, 4), (2, 2, 2, 2)])
    assert torch.autograd.gradcheck(lambda *a: ops.deform_conv2d(*a[:3], mask=a[3]), (x, offset, weight, mask))
    shift = torch.randn(3, 2, 2, 3, **DOUBLE)
    assert torch.autograd.gradcheck(lambda x, shift: ops.deform_roi_pool(x, rois, shift, (2, 3), 0.125), (x, shift))


def test_offsets_learn_on_frozen_features():
    x, weight, offset = (
        torch.randn(1, 2, 5, 6).double(),
        torch.randn(3, 2, 3, 3).double(),
        torch.randn(1, 18, 3, 4, **DOUBLE),
    )
    assert_same_with_gradients(ops.deform_conv2d(x, offset, weight), tv.deform_conv2d(x, offset, weight), [offset])


def test_wild_offsets_do_not_index_out_of_bounds():
    offset = torch.tensor([math.nan, 1e30, -1e30, 0.0]).repeat(1, 2, 1, 1)
    result = ops.deform_conv2d(torch.ones(1, 1, 1, 4), offset, torch.ones(1, 1, 1, 1))
    torch.testing.assert_close(result.flatten(), torch.tensor([math.nan, 0, 0, 1]), equal_nan=True)


def test_a_wrong_offset_shape_is_named():
    with pytest.raises(ValueError, match=r"offset of shape \(1, 18, 3, 3\)"):
        ops.deform_conv2d(torch.ones(1, 1, 5, 5), torch.ones(1, 18, 5, 5), torch.ones(1, 1, 3, 3))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("sampling_ratio", [0, 1, 3])
def test_roi_align_matches_torchvision(device, aligned, sampling_ratio):
    x = torch.randn(2, 3, 17, 13, device=device, **DOUBLE)
    rois = torch.cat([random_rois(40), torch.tensor([[0, 5, 5, 5, 9], [1, 0, 0, 34, 26]])]).to(device)
    actual, expected = (
        op(x.transpose(2, 3), rois, (3, 4), 0.5, sampling_ratio, aligned) for op in (ops.roi_align, tv.roi_align)
    )
    assert_same_with_gradients(actual, expected, [x])


def test_no_rois_give_an_empty_result_that_has_gradients():
    x, offset = torch.randn(1, 3, 5, 5, requires_grad=True), torch.zeros(0, 2, 7, 7, requires_grad=True)
    result = ops.deform_roi_pool(x, torch.zeros(0, 5), offset, 7)
    result.sum().backward()
    assert result.shape == (0, 3, 7, 7)
    assert not x.grad.any()
    assert offset.grad is not None


def sample(image, y, x):
    height, width = image.shape[1:]
    if not (-1 <= y <= height and -1 <= x <= width):
        return 0
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    near = [(row, column) for row in (int(y), int(y) + 1) for column in (int(x), int(x) + 1)]
    return sum(image[:, r, c] * (1 - abs(y - r)) * (1 - abs(x - c)) for r, c in near if r < height and c < width)


@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_deform_roi_pool_matches_a_loop_after_mmcvs_cuda_kernel(sampling_ratio):
    x, rois, offset = torch.randn(2, 3, 13, 17).double(), random_rois(12), torch.randn(12, 2, 2, 3).double()
    scale, gamma = 0.5, 0.3
    expected = torch.zeros(12, 3, 2, 3).double()
    for n, (image, *corners) in enumerate(rois.tolist()):
        x1, y1, x2, y2 = (value * scale - 0.5 for value in corners)
        bin_w, bin_h = (x2 - x1) / 3, (y2 - y1) / 2
        across, down = sampling_ratio or math.ceil(bin_w), sampling_ratio or math.ceil(bin_h)
        for row in range(2):
            for column in range(3):
                left = x1 + column * bin_w + gamma * (x2 - x1) * offset[n, 0, row, column].item()
                top = y1 + row * bin_h + gamma * (y2 - y1) * offset[n, 1, row, column].item()
                points = [
                    (top + (i + 0.5) * bin_h / down, left + (j + 0.5) * bin_w / across)
                    for i in range(down)
                    for j in range(across)
                ]
                expected[n, :, row, column] = sum(sample(x[int(image)], *point) for point in points) / len(points)
    torch.testing.assert_close(ops.deform_roi_pool(x, rois, offset, (2, 3), scale, sampling_ratio, gamma), expected)
