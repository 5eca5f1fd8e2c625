"""A base for scorers that pickle without their weights."""

from functools import cached_property
from typing import Any

from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.metric.settings import ScorerSettings


class ModelHolder:
    """Loads its model on first use, and again after unpickling."""

    _settings: ScorerSettings
    _device: str | None

    @cached_property
    def _model(self) -> LoadedModel:
        return LoadedModel.load(*self._settings.model_key, self._device)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}
