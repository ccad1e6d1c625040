import math

import numpy as np
import pytest
import scipy.fft
import torch
from helpers import DEVICES
from hypothesis import given
from hypothesis import strategies as st
from mmdet.registry import MODELS
from mmengine.runner import load_checkpoint, save_checkpoint

from mmdet_sar.errors import InputError
from mmdet_sar.models import TransDeno
from mmdet_sar.models.layers import SelectBlock
from mmdet_sar.ops import dct2, idct2


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([torch.contiguous_format, torch.channels_last]))
def test_dct_matches_scipy_and_inverts(height, width, layout):
    x = torch.randn(2, 3, height, width, dtype=torch.float64).contiguous(memory_format=layout)
    expected = scipy.fft.dctn(x.numpy(), axes=(2, 3), norm="ortho")
    np.testing.assert_allclose(dct2(x), expected, atol=1e-12)
    np.testing.assert_allclose(idct2(dct2(x)), x, atol=1e-12)


def test_float32_dct_stays_accurate_on_a_large_map():
    x = torch.randn(1, 1, 1000, 700)
    np.testing.assert_allclose(dct2(x), scipy.fft.dctn(x.double().numpy(), axes=(2, 3), norm="ortho"), atol=2e-5)


def select_by_loop(weight, x, branches):
    """The paper's select block for one sample."""
    offsets = weight @ x
    offsets = offsets - offsets.min() + 1e-15
    offsets = offsets / offsets.max() * (len(branches) - 1)
    terms = []
    for offset in offsets:
        terms.append((math.floor(offset), math.exp(offset - math.floor(offset))))
        terms.append((math.ceil(offset), math.exp(math.ceil(offset) - offset)))
    return sum(branches[index] * share for index, share in terms) / sum(share for _, share in terms)


def test_select_block_matches_a_plain_loop():
    block = SelectBlock(12, 4).double().requires_grad_(False)
    x, branches = torch.randn(9, 12).double(), torch.randn(9, 4, 12).double()
    expected = [select_by_loop(block.offsets.weight.numpy(), *sample) for sample in zip(x.numpy(), branches.numpy())]
    np.testing.assert_allclose(block(x, branches), expected, atol=1e-12)


def test_on_a_grid_sized_map_it_is_the_papers_formula():
    module = TransDeno(grid_size=8, identity_init=False).double().requires_grad_(False)
    x = torch.randn(1, 5, 8, 8).double()
    spectrum = scipy.fft.dctn(x[0].numpy(), axes=(1, 2), norm="ortho")
    gate = (spectrum.mean(0) + spectrum.max(0)).ravel()
    for layer, activate in (
        (module.hidden, lambda v: np.maximum(v, 0)),
        (module.output, lambda v: 1 / (1 + np.exp(-v))),
    ):
        branches = []
        for conv, groups in zip(layer.branches, (2, 4, 8, 16)):
            blocks = zip(np.split(conv.weight[..., 0].numpy(), groups), np.split(gate, groups))
            branches.append(activate(np.concatenate([w @ part for w, part in blocks]) + conv.bias.numpy()))
        gate = select_by_loop(layer.select.offsets.weight.numpy(), gate, branches)
    threshold = (1 - gate.reshape(8, 8)) * np.abs(spectrum)
    shrunk = np.sign(spectrum) * np.maximum(np.abs(spectrum) - threshold, 0)
    np.testing.assert_allclose(module(x)[0], scipy.fft.idctn(shrunk, axes=(1, 2), norm="ortho"), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{}, {"dct": False}, {"groups": (4,)}, {"pooling": "mean"}, {"pooling": "max"}, {"grid_size": 32}],
    ids=str,
)
def test_one_set_of_weights_serves_any_size_and_every_parameter_learns(options):
    module = TransDeno(identity_init=False, **options)
    for size in [(1, 1), (3, 17), (33, 20)]:
        x = torch.randn(2, 6, *size)
        y = module(x)
        with torch.no_grad():
            torch.testing.assert_close(module(x), y)
        assert y.shape == x.shape
        assert 0 < y.norm() < x.norm()
        y.square().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in module.parameters())


def test_the_dc_gate_does_not_depend_on_the_maps_size():
    module = TransDeno(identity_init=False).double()
    level = torch.rand(1, 4, 1, 1).double()
    results = [module(level.expand(1, 4, *size).contiguous()).mean((2, 3)) for size in [(8, 8), (24, 40), (160, 96)]]
    torch.testing.assert_close(results[0], results[1], atol=0.03, rtol=0)
    torch.testing.assert_close(results[0], results[2], atol=0.03, rtol=0)


def test_a_blank_map_gives_tame_gradients():
    x = torch.zeros(1, 4, 9, 9, requires_grad=True)
    TransDeno(identity_init=False)(x).sum().backward()
    assert x.grad.abs().max() < 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.filterwarnings("ignore:In CPU autocast")
def test_finite_under_autocast_where_the_dc_term_passes_float16(device, dtype):
    if (device, dtype) == ("cpu", torch.float16) and torch.__version__ < "2.2":
        pytest.skip("this torch has no float16 autocast on a CPU")
    module = TransDeno(identity_init=False).to(device)
    x = (1000 + torch.randn(1, 4, 100, 100, device=device)).to(dtype).requires_grad_()
    with torch.autocast(device, dtype):
        y = module(x)
    y.float().mean().backward()
    assert y.dtype == dtype
    assert all(t.isfinite().all() for t in (y, x.grad, *(p.grad for p in module.parameters())))


@pytest.mark.parametrize(
    "options",
    [
        {"num_outs": 4},
        {"num_outs": 6},
        {"num_outs": 2, "end_level": 1},
        {"num_outs": 4, "upsample_cfg": {"mode": "nearest", "scale_factor": 2}},
        *({"num_outs": 5, "start_level": 1, "add_extra_convs": on} for on in (True, "on_lateral", "on_output")),
        {"num_outs": 6, "add_extra_convs": "on_output", "relu_before_extra_convs": True},
    ],
    ids=str,
)
def test_transdeno_fpn_starts_as_mmdets_fpn(options):
    options = {"in_channels": [2, 3, 4, 5], "out_channels": 4, **options}
    plain, ours = (MODELS.build({"type": kind, **options}) for kind in ("FPN", "TransDenoFPN"))
    assert not ours.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    inputs = [torch.randn(1, 2 + level, 32 >> level, 48 >> level) for level in range(4)]
    torch.testing.assert_close(ours(inputs), plain(inputs), atol=0, rtol=0)


def test_a_denoised_level_feeds_the_finer_ones_only():
    neck = MODELS.build(dict(type="TransDenoFPN", in_channels=[2, 2, 2], out_channels=4, num_outs=3, levels=(1,)))
    inputs = [torch.randn(1, 2, 16 >> level, 16 >> level) for level in range(3)]
    before = neck(inputs)
    neck.denoisers["1"].blend.data.fill_(1)
    assert [torch.equal(*pair) for pair in zip(before, neck(inputs))] == [False, False, True]


def retinanet(neck="FPN"):
    return dict(
        type="RetinaNet",
        backbone=dict(type="ResNet", depth=50, base_channels=4, zero_init_residual=False),
        neck=dict(type=neck, in_channels=[16, 32, 64, 128], out_channels=8, num_outs=5, start_level=1),
        bbox_head=dict(type="RetinaHead", num_classes=1, in_channels=8, feat_channels=8, stacked_convs=1),
    )


@pytest.mark.parametrize("form", ["fpn", "wrapper", "plugin"])
def test_adding_it_to_a_trained_detector_changes_nothing_until_fine_tuned(form, tmp_path):
    cfg = retinanet("PAFPN" if form == "wrapper" else "FPN")
    old = MODELS.build(cfg).eval()
    save_checkpoint({"state_dict": old.state_dict()}, str(tmp_path / "old.pth"))
    if form == "fpn":
        cfg["neck"]["type"] = "TransDenoFPN"
    elif form == "wrapper":
        cfg["neck"] = dict(type="TransDenoNeck", neck=cfg["neck"])
    else:
        cfg["backbone"]["plugins"] = [dict(cfg=dict(type="TransDeno"), position="after_conv2")]
    new = MODELS.build(cfg).eval()
    new.init_weights()
    load_checkpoint(new, str(tmp_path / "old.pth"))

    assert not new.load_state_dict(old.state_dict(), strict=False).unexpected_keys
    assert 0 < sum(p.numel() for p in new.parameters()) - sum(p.numel() for p in old.parameters()) < 1e6
    x = torch.randn(2, 3, 72, 100)
    torch.testing.assert_close(new(x), old(x), atol=0, rtol=0)

    added = [module for module in new.modules() if isinstance(module, TransDeno)]
    gate = added[0].output.branches[0].weight.clone()
    optimiser = torch.optim.Adam([p for module in added for p in module.parameters()], 0.01)
    for _ in range(3):
        optimiser.zero_grad()
        sum(level.square().sum() for level in new.extract_feat(x)).backward()
        optimiser.step()
    assert all(module.blend != 0 for module in added)
    assert not torch.equal(gate, added[0].output.branches[0].weight)
    assert not torch.equal(new(x)[0][0], old(x)[0][0])

    again = MODELS.build(cfg).eval()
    again.load_state_dict(new.state_dict())
    torch.testing.assert_close(again(x), new(x))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"levels": (3, 4)}, "choose from 0 to 2"),
        ({"transdeno": {"grid_size": 6}}, "multiple of 4"),
        ({"transdeno": {"pooling": "sum"}}, "mean\\+max"),
        ({"transdeno": [{}]}, "one for each level"),
    ],
)
def test_bad_settings_name_the_fix(change, message):
    with pytest.raises(InputError, match=message):
        MODELS.build({**retinanet("TransDenoFPN")["neck"], **change})
