"""The report's account of how its numbers were made."""

from typing import Any

from skinterp.comparison.report._content import Findings
from skinterp.comparison.report._tables import window

_FEW_EVENTS, _FEW_GROUPS = 50, 20
_CENSORING = {
    "marginal": "Scores use marginal inverse-probability-of-censoring weights, from the reverse "
    "Kaplan-Meier estimate of the scored cohort. This assumes that censoring is independent of the "
    "outcome and of the features.",
    "conditional": "Scores use conditional inverse-probability-of-censoring weights, shared by all "
    "models: a Cox model of censoring on the predicted risks orders the subjects, and each of its "
    "quantile groups has its own reverse Kaplan-Meier estimate. This assumes that censoring is "
    "independent of the outcome given those risks. Harrell's concordance is not weighted.",
}


def method(findings: Findings) -> list[str]:
    """Return the paragraphs of the method, as plain text."""
    return [" ".join(_design(findings)), " ".join(_scores(findings)), _intervals(findings.study)]


def _design(findings: Findings) -> list[str]:
    study = findings.study
    if not study["n_folds"]:
        sentences = [
            "No model was fitted or changed: each was scored as it was given. That is a fair test "
            "only if none of these subjects was used to develop it. The model without covariates "
            f"is this cohort's own {findings.null_kind} estimate."
        ]
    else:
        shared = f"cross-validated on the same {study['n_folds']} folds"
        if study["n_untested"]:
            shared = "fitted and tested on the same " + (
                "splits" if study["n_folds"] > 1 else "split"
            )
        sentences = [
            f"All models were {shared}, so each subject who is scored was predicted by models "
            "fitted without them."
        ]
        if study["n_groups"] is not None:
            sentences.append("The rows of a group shared a fold.")
    if findings.cause is not None:
        sentences.append(
            f"Risks are cumulative incidences of '{findings.cause}'. A subject with another cause "
            "first counts as known to be free of it, and not as censored."
        )
    if study["has_entry"]:
        sentences.append(
            "Each risk is conditional on being free of events at entry, and times count from "
            "entry. Only Harrell's concordance stays on the original clock, where it pairs "
            "subjects who are at risk at the same time."
        )
    if study["weighted"]:
        sentences.append("Scores use the case weights, as did any fit.")
    return sentences


def _scores(findings: Findings) -> list[str]:
    sentences = [_CENSORING[findings.study["censoring"]]]
    if findings.has_curves:
        sentences.append(
            f"The Brier score and the cumulative/dynamic AUC were taken {window(findings)} "
            f"({len(findings.times)} time points). The IBS is the trapezoid mean over those times, "
            f"and the mean AUC weights each time by the step of the {findings.null_kind} curve."
        )
    regression = "Cox" if findings.cause is None else "Fine-Gray"
    sentences.append(
        "The calibration slope is that of a weighted logistic regression on the logit of the "
        f"predicted risk. The hazard slope is that of a {regression} regression on its "
        "complementary log-log, with follow-up cut at the horizon; the smooth curve adds a "
        "restricted cubic spline with three knots."
    )
    if findings.study["n_folds"] > 1:
        sentences.append(
            "For the AUC, the concordances and the slopes, subjects were compared only within "
            "their fold."
        )
    if frozen := findings.study["frozen"]:
        sentences.append(f"The same in every fold, and so scored as one: {', '.join(frozen)}.")
    return sentences


def _intervals(study: dict[str, Any]) -> str:
    n_folds = study["n_folds"]
    models = f"mean performance of the {n_folds} fitted models"
    if n_folds <= 1:
        models = "performance of each fitted model"
    units = "subjects" if study["n_groups"] is None else "groups"
    return (
        f"The intervals are for the {models} on new subjects from the same population. They come "
        f"from influence functions, with {units} as the independent units, and allow for the "
        f"estimate of censoring{' and for any dependence between folds' * (n_folds > 1)}. They do "
        "not cover another population, nor the choice of the best of several models, and they are "
        f"not adjusted for the number of comparisons.{_caution(study)}"
    )


def _caution(study: dict[str, Any]) -> str:
    scarce = [f"{study['n_events']} events"] if study["n_events"] < _FEW_EVENTS else []
    if study["n_groups"] is not None and study["n_groups"] < _FEW_GROUPS:
        scarce.append(f"{study['n_groups']} groups")
    if not scarce:
        return ""
    return f" They rest on large-sample theory, so with only {' and '.join(scarce)} they are rough."
