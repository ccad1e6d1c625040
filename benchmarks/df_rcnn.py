"""A whole DF-RCNN on our operators, beside the same model on torchvision's."""

import argparse
import os
import resource
from unittest import mock

import torch
import torchvision
from timing import header, race, row

from mmdet_sar import ops
from mmdet_sar.apis import load_config


def torchvision_roi_pool(x, rois, offset, output_size, spatial_scale, sampling_ratio, gamma):
    """torchvision has no deformable pooling. Its nearest is RoIAlign of each shifted bin, with no offset gradient."""
    if offset is None:
        return torchvision.ops.roi_align(x, rois, output_size, spatial_scale, sampling_ratio, True)
    rows, columns = output_size
    extent = (rois[:, 3:] - rois[:, 1:3])[:, None]
    steps = torch.cartesian_prod(torch.arange(rows) / rows, torch.arange(columns) / columns).flip(1)
    corner = rois[:, None, 1:3] + (steps + gamma * offset.flatten(2).transpose(1, 2)) * extent
    image = rois[:, None, :1].expand(-1, rows * columns, 1)
    bins = torch.cat([image, corner, corner + extent / torch.tensor([columns, rows])], 2).flatten(0, 1)
    pooled = torchvision.ops.roi_align(x, bins, 1, spatial_scale, sampling_ratio, True)
    return pooled.view(len(rois), rows, columns, -1).permute(0, 3, 1, 2)


def on_torchvision(run):
    return mock.patch.multiple(ops, deform_conv2d=torchvision.ops.deform_conv2d, deform_roi_pool=torchvision_roi_pool)(
        run
    )


def main(config, height, width, rounds):
    from mmdet.registry import MODELS
    from mmdet.structures import DetDataSample
    from mmengine.registry import init_default_scope
    from mmengine.structures import InstanceData

    os.environ["MMDET_SAR_OPS"] = "ours"
    torch.manual_seed(0)
    init_default_scope("mmdet")
    cfg = load_config(config).model
    # An untrained RPN fires everywhere; 1,000 proposals stand in for a busy street.
    cfg.test_cfg.rpn.update(nms_pre=6000, max_per_img=1000)
    model = MODELS.build(cfg).to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 1e-6)
    image = torch.randn(1, 3, height, width)
    corners = torch.rand(50, 2) * torch.tensor([width - 40, height - 40])
    truth = InstanceData(
        bboxes=torch.cat([corners, corners + torch.tensor([36, 20])], 1), labels=torch.zeros(50).long()
    )
    meta = {"img_shape": (height, width), "pad_shape": (height, width), "scale_factor": (1, 1)}

    def step():
        optimiser.zero_grad()
        model.parse_losses(model.train().loss(image, [DetDataSample(metainfo=meta, gt_instances=truth)]))[0].backward()
        optimiser.step()

    @torch.no_grad()
    def infer():
        model.eval().predict(image, [DetDataSample(metainfo=meta)])

    step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Peak memory after a training step on our operators: {peak:.1f} GB")
    header(f"{config} at {width}×{height}", "ours, ms", "torchvision's operators, ms", "times as fast")
    for name, run in (("training step", step), ("inference", infer)):
        ms = race({"ours": run, "peer": on_torchvision(run)}, rounds)
        row(name, ms["ours"], ms["peer"], ms["peer"] / ms["ours"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="df_rcnn_vgg16_135")
    parser.add_argument("--height", type=int, default=600)
    parser.add_argument("--width", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1)
    main(**vars(parser.parse_args()))
