"""Warnings, each of its own class so that it can be filtered alone."""

__all__ = [
    "DataQualityWarning",
    "EvaluationWindowWarning",
    "LeakageWarning",
    "ModelFailedWarning",
    "UncensoredTargetWarning",
    "VersionMismatchWarning",
]


class UncensoredTargetWarning(UserWarning):
    """``y`` held times alone, so every event was taken as observed."""


class DataQualityWarning(UserWarning):
    """A column of ``X`` or ``y`` holds something that is probably not what was meant."""


class LeakageWarning(UserWarning):
    """A column of ``X`` seems to give away the outcome, or a model may have seen its test rows."""


class EvaluationWindowWarning(UserWarning):
    """A score was computed over fewer times than asked, as the rows could not support them all."""


class ModelFailedWarning(UserWarning):
    """One model of a comparison failed; the others' results are kept."""


class VersionMismatchWarning(UserWarning):
    """A model was saved under other library versions than those that loaded it."""
