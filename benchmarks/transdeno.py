"""TransDeno beside a 3×3 convolution, and beside a DCT that loops over frequencies as the paper's listing does."""

import argparse

import torch
from timing import header, passes, race, row

from mmdet_sar.models import TransDeno
from mmdet_sar.ops.dct import dct_matrix


def looped(module: TransDeno, x: torch.Tensor) -> torch.Tensor:
    def along_both_axes(x: torch.Tensor, basis: torch.Tensor) -> torch.Tensor:
        x = torch.stack([(x * wave).sum(3) for wave in basis], 3)
        return torch.stack([(x * wave[:, None]).sum(2) for wave in basis], 2)

    basis = dct_matrix(x.shape[2], x)
    spectrum = along_both_axes(x, basis)
    return along_both_axes(spectrum * module.gate(spectrum), basis.T)


def main(device: str) -> None:
    header("input", "pass", "TransDeno, ms", "3×3 convolution, ms", "share", "looped DCT, ms", "times as fast")
    for shape, layout in [((2, 256, 64, 64), torch.contiguous_format), ((2, 256, 64, 64), torch.channels_last)]:
        x = torch.randn(shape, device=device).contiguous(memory_format=layout).requires_grad_()
        ours = TransDeno().to(device)
        conv = torch.nn.Conv2d(shape[1], shape[1], 3, padding=1).to(device, memory_format=layout)
        entrants = {
            name: passes(lambda m=m, x=x: m(x), [x, *m.parameters()]) for name, m in [("ours", ours), ("conv", conv)]
        }
        loop = passes(lambda m=ours, x=x: looped(m, x), [x, *ours.hidden.parameters()])
        for kind in loop:
            ms = {**race({name: runs[kind] for name, runs in entrants.items()}, 21), **race({"loop": loop[kind]}, 3)}
            name = "×".join(map(str, shape)) + (", channels-last" if layout == torch.channels_last else "")
            row(
                name,
                kind,
                ms["ours"],
                ms["conv"],
                f"{ms['ours'] / ms['conv']:.2f}",
                ms["loop"],
                ms["loop"] / ms["ours"],
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    main(parser.parse_args().device)
