"""Deformable convolution and RoIAlign beside torchvision's and, where it is compiled, mmcv's."""

import argparse
from functools import partial

import torch
import torchvision
from timing import header, passes, race, row

from mmdet_sar import ops
from mmdet_sar.compat.kernels import kernel_in_use

# Batch, channels, height, width: three usual shapes, then two that nothing was tuned on.
CONV_SHAPES = [(1, 64, 256, 256), (1, 256, 128, 128), (1, 512, 32, 32), (2, 64, 150, 97), (2, 256, 38, 63)]
# RoIs, and the map that they lie on, at stride 4.
ROI_CASES = [(512, (1, 256, 128, 128)), (1000, (1, 192, 150, 250)), (256, (2, 256, 50, 76))]


def compare(name, forwards, leaves, rounds):
    entrants = {who: passes(forward, leaves) for who, forward in forwards.items()}
    for kind in entrants["ours"]:
        ms = race({who: runs[kind] for who, runs in entrants.items()}, rounds)
        ours = ms.pop("ours")
        row(name, kind, ours, ms["torchvision"], ms.get("mmcv", "not compiled"), min(ms.values()) / ours)


def main(device, rounds, only):
    from mmcv.ops import deform_conv2d, roi_align

    torch.manual_seed(0)
    compiled = kernel_in_use("roi_align", device) == "mmcv"
    header("operator and input", "pass", "ours, ms", "torchvision, ms", "mmcv, ms", "times the faster peer")
    for shape in CONV_SHAPES if only != "roi" else ():
        sizes = [shape, (shape[0], 18, *shape[2:]), (shape[1], shape[1], 3, 3)]
        leaves = [torch.randn(size, device=device, requires_grad=True) for size in sizes]
        forwards = {
            "ours": partial(ops.deform_conv2d, *leaves, padding=1),
            "torchvision": partial(torchvision.ops.deform_conv2d, *leaves, padding=1),
            **({"mmcv": partial(deform_conv2d, *leaves, 1, 1)} if compiled else {}),
        }
        compare(f"deformable 3×3, {'×'.join(map(str, shape))}", forwards, leaves, rounds)

    for count, shape in ROI_CASES if only != "conv" else ():
        sides = 16 + torch.rand(count, 2) * 96
        corners = torch.rand(count, 2) * (4 * torch.tensor(shape[:1:-1]) - sides)
        rois = torch.cat([torch.randint(shape[0], (count, 1)), corners, corners + sides], 1).to(device)
        for layout in (torch.channels_last, torch.contiguous_format):
            x = torch.randn(shape, device=device).contiguous(memory_format=layout).requires_grad_()
            peers = {"ours": ops.roi_align, "torchvision": torchvision.ops.roi_align}
            forwards = {who: partial(op, x, rois, 7, 0.25, 0, True) for who, op in peers.items()}
            forwards.update({"mmcv": partial(roi_align, x, rois, 7, 0.25)} if compiled else {})
            name = "×".join(map(str, shape)) + (", channels-last" if layout == torch.channels_last else "")
            compare(f"RoIAlign, {count} RoIs on {name}", forwards, [x], rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["conv", "roi"])
    main(**vars(parser.parse_args()))
