"""Linear layers with an optional GELU, for every kernel. The encoder spends its time here."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

# `packed` is oneDNN on weights laid out beforehand, and `fused` also has it apply the GELU.
Kernel = Literal["plain", "packed", "fused"]
Linear = Callable[[Tensor], Tensor]


def make_linear(
    weight: Tensor, bias: Tensor, kernel: Kernel, emulate: bool = False, gelu: bool = False
) -> Linear:
    if emulate:
        # Without instructions for half precision, torch's kernels are many times slower than
        # float32. The hardware also sums in float32, so this gives its results at float32's speed.
        wide = make_linear(weight.float(), bias.float(), kernel, gelu=gelu)
        return lambda x: wide(x.float()).to(x.dtype)
    if gelu and kernel != "fused":
        product = make_linear(weight, bias, kernel)
        return lambda x: torch.ops.aten.gelu_(product(x))
    if kernel != "plain":
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
        after, form = ("gelu", "none") if gelu else ("none", "")  # the exact GELU, not tanh's
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, after, [], form)
    if weight.device.type == "cpu":
        transposed = weight.T.contiguous()  # [in, out]: the layout that MKL copies fastest
        return lambda x: torch.addmm(bias, x, transposed)
    return lambda x: functional.linear(x, weight, bias)
