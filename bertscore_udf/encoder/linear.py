"""A linear layer in the fastest form that the device has. Nearly all time is spent here."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Linear = Callable[[Tensor], Tensor]


def can_prepack(device: torch.device) -> bool:
    """oneDNN wins with AVX-512. With AVX2 alone, the plain product is the faster."""
    return (
        device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
    )


def make_linear(weight: Tensor, bias: Tensor, prepack: bool, emulate: bool) -> Linear:
    if emulate:
        # Without instructions for half precision, torch's kernels are many times slower than
        # float32. The hardware also sums in float32, so this gives its results at float32's speed.
        wide = make_linear(weight.float(), bias.float(), prepack, emulate=False)
        return lambda x: wide(x.float()).to(x.dtype)
    if prepack:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
    if weight.device.type == "cpu":
        transposed = weight.T.contiguous()  # [in, out]: the layout that MKL copies fastest
        return lambda x: torch.addmm(bias, x, transposed)
    return lambda x: functional.linear(x, weight, bias)
