"""BERTScore as a Spark job. Names load on first use, so the import needs no torch or pyspark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bertscore_udf.errors import InputError, RunError, ScoreWarning
from bertscore_udf.version import __version__

if TYPE_CHECKING:
    from bertscore_udf.commands.check.command import check
    from bertscore_udf.job.run import run
    from bertscore_udf.job.score_pairs import score_pairs
    from bertscore_udf.runs import open_run
    from bertscore_udf.scorer import Scorer

__all__ = [
    "InputError",
    "RunError",
    "ScoreWarning",
    "Scorer",
    "__version__",
    "check",
    "open_run",
    "run",
    "score_pairs",
]

_HOMES = {
    "Scorer": "scorer",
    "check": "commands.check.command",
    "open_run": "runs",
    "run": "job.run",
    "score_pairs": "job.score_pairs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        import_module(f"{__name__}.report.cells")  # so that results can show themselves
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name != "pyspark":
            raise
        from bertscore_udf.errors import SPARK_IS_MISSING

        raise ModuleNotFoundError(SPARK_IS_MISSING, name="pyspark") from None
