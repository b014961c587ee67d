"""The error for data that cannot answer, and warnings that can each be filtered alone."""

__all__ = [
    "DataError",
    "DataQualityWarning",
    "EvaluationWindowWarning",
    "LeakageWarning",
    "ModelFailedWarning",
    "UncensoredTargetWarning",
    "VersionMismatchWarning",
]


class DataError(ValueError):
    """The input is ambiguous, or the data cannot answer what was asked of them."""


class UncensoredTargetWarning(UserWarning):
    """``y`` held times alone, so every event was taken as observed."""


class DataQualityWarning(UserWarning):
    """``X``, ``y`` or a prediction holds something that is probably not what was meant."""


class LeakageWarning(UserWarning):
    """A column of ``X`` seems to give away the outcome, or a model has seen its test subjects."""


class EvaluationWindowWarning(UserWarning):
    """A score was asked for at times that the scored rows, or the model, do not support."""


class ModelFailedWarning(UserWarning):
    """A model of a comparison, or some resamples, failed; the other results are kept."""


class VersionMismatchWarning(UserWarning):
    """A model was saved under other library versions than those that loaded it."""
