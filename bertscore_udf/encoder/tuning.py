"""Times the kernels and batch sizes on this CPU, as its feature flags do not predict the best."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeVar

import torch

from bertscore_udf.encoder.linear import Kernel, Linear, make_linear

USUAL_BUDGET = 1_024  # tokens a batch; activations of this size stay in the CPU's cache
_BUDGETS = (USUAL_BUDGET, 512, 2_048)
_SMALLEST_TIMED = 256  # hidden units; a smaller model is quick whatever is chosen
_ROUNDS = 3
_MARGIN = 0.95  # the usual choice stays unless another is clearly faster

Choice = TypeVar("Choice")


class Tuning(NamedTuple):
    kernel: Kernel
    budget: int


@cache
def tune_for_cpu(hidden: int, dtype: torch.dtype, threads: int) -> Tuning:
    """Takes about a second. `threads` is only a cache key, so a new count is timed again."""
    kernels: list[Kernel] = ["plain"]
    if torch.backends.mkldnn.is_available():
        has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
        kernels = ["fused", "packed", "plain"] if has_avx512 else ["plain", "packed", "fused"]
    if hidden < _SMALLEST_TIMED:
        return Tuning(kernels[0], USUAL_BUDGET)
    up, down = (
        torch.full(s, 0.01, dtype=dtype) for s in ((4 * hidden, hidden), (hidden, 4 * hidden))
    )
    draw = torch.Generator().manual_seed(0)
    tokens = torch.randn(max(_BUDGETS), hidden, generator=draw).to(dtype)

    def feed_forward(layers: tuple[Linear, Linear], budget: int) -> int:
        return len(layers[1](layers[0](tokens[:budget])))

    built = {}
    for kernel in kernels:
        with suppress(RuntimeError, AttributeError):  # this torch or this CPU lacks it
            layers = make_linear(up, down[0], kernel, gelu=True), make_linear(down, up[0], kernel)
            feed_forward(layers, 8)
            built[kernel] = layers
    best = fastest({kernel: partial(feed_forward, layers, 256) for kernel, layers in built.items()})
    return Tuning(
        best, fastest({size: partial(feed_forward, built[best], size) for size in _BUDGETS})
    )


def fastest(choices: Mapping[Choice, Callable[[], int]]) -> Choice:
    """Times the choices in turn. The first is the default. A choice returns its token count."""
    costs = dict.fromkeys(choices, float("inf"))
    for _ in range(_ROUNDS):
        for choice, work in choices.items():
            start = time.perf_counter()
            tokens = work()
            costs[choice] = min(costs[choice], (time.perf_counter() - start) / tokens)
    usual, best = next(iter(costs)), min(costs, key=costs.__getitem__)
    return best if costs[best] < _MARGIN * costs[usual] else usual
