"""The forward pass of transformers. It checks the packed pass, and runs all other encoders."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from bertscore_udf.encoder.attention import padded_places
from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.encoder.device import to_device
from bertscore_udf.errors import InputError, cause_of

_PER_LAYER_SETTINGS = ("layer_types", "attention_window")
_UNUSED_WEIGHTS = ("pooler.", "decoder.", "mask_emb", "position_ids")


def load_model(checkpoint: Checkpoint, layer: int | None) -> Any:
    """Loads the encoder's first layers, in float32 on the CPU. Later layers are never built.

    Without a `layer`, it loads the whole model as a classifier.
    """
    if not transformers.is_torch_available():  # it would say that torch is not installed
        raise InputError(
            f"transformers {transformers.__version__} does not work with torch "
            f"{torch.__version__}. Upgrade torch, or install transformers 4."
        )
    folder = checkpoint.folder()
    options: dict[str, Any] = {"trust_remote_code": checkpoint.trust_remote_code}
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(folder, **options)
            loader = transformers.AutoModelForSequenceClassification
            if layer is not None:
                _keep_layers(config, layer)
                is_t5 = config.model_type in ("t5", "mt5")
                loader = transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel
            dtype_key = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
            options[dtype_key] = torch.float32
            model, report = loader.from_pretrained(
                folder, config=config, output_loading_info=True, **options
            )
    except MemoryError:
        raise
    except Exception as error:  # safetensors and torch each raise their own
        raise InputError(f"The model {checkpoint.name} did not load: {cause_of(error)}") from error
    unused = ("position_ids",) if layer is None else _UNUSED_WEIGHTS
    missing = [key for key in report["missing_keys"] if not any(part in key for part in unused)]
    if missing:
        raise InputError(
            f"The weights of {checkpoint.name} lack {sorted(missing)[0]}, so part of the model "
            "would be random. Check that config.json and the weights belong together."
        )
    is_relative = "relative_key" in str(getattr(config, "position_embedding_type", ""))
    if layer and is_relative and not any("distance_embedding" in k for k in model.state_dict()):
        raise InputError(
            f"transformers {transformers.__version__} ignores the relative positions of "
            f"{checkpoint.name}, so its scores would be wrong. Install transformers 4."
        )
    model.eval()
    return model.get_encoder() if layer is not None and hasattr(model, "decoder") else model


def _keep_layers(config: Any, layer: int) -> None:
    if hasattr(config, "num_encoder_layers"):  # ProphetNet
        config.num_encoder_layers, config.num_decoder_layers = layer, 0
    else:
        config.num_hidden_layers = layer
    if hasattr(config, "decoder_layers"):
        config.encoder_layers, config.decoder_layers = layer, 0
    for name in _PER_LAYER_SETTINGS:
        if isinstance(getattr(config, name, None), list):
            setattr(config, name, getattr(config, name)[:layer])


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers would list every layer that we leave out."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class StockForward:
    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype, pad: bool) -> None:
        self._model = model.to(device=device, dtype=dtype)
        self._device, self._pad = device, pad
        self._pad_id = getattr(model.config, "pad_token_id", None) or 0
        self.name = f"transformers, {'padded' if pad else 'equal lengths'}"

    def __call__(self, ids: np.ndarray, lengths: np.ndarray) -> Tensor:
        if self._pad:
            return self._forward(ids, lengths)
        stretches = [np.array(list(run)) for _, run in groupby(lengths.tolist())]
        pieces = np.split(ids, np.cumsum([stretch.sum() for stretch in stretches])[:-1])
        return torch.cat([self._forward(*batch) for batch in zip(pieces, stretches, strict=True)])

    def _forward(self, ids: np.ndarray, lengths: np.ndarray) -> Tensor:
        places, real = padded_places(lengths)
        hidden = self._model(
            input_ids=to_device(np.where(real, ids[places], self._pad_id), self._device),
            attention_mask=to_device(real.astype(np.int64), self._device),
        )[0]  # [texts, longest, hidden]
        return hidden.flatten(0, 1).index_select(0, to_device(np.flatnonzero(real), self._device))
