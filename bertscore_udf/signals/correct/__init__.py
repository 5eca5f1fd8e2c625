"""`correct`: how far an answer gives what its reference asks for."""

from bertscore_udf.signals.correct.signal import Correct

__all__ = ["Correct"]
