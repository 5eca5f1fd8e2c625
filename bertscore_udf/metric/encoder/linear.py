"""A linear layer in the fastest form that the device has. Nearly all time is spent here."""

import platform
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Linear = Callable[[Tensor], Tensor]


def can_prepack(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
    )


def make_linear(weight: Tensor, bias: Tensor, prepack: bool, emulate: bool) -> Linear:
    if emulate:
        # Without instructions for half precision, torch's kernels are many times slower than
        # float32. The hardware also sums in float32, so this gives its results at float32's speed.
        wide = make_linear(weight.float(), bias.float(), prepack, emulate=False)
        return lambda x: wide(x.float()).to(x.dtype)
    if not prepack:
        return lambda x: functional.linear(x, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
