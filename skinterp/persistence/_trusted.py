"""The types that a file may hold, and reading one with skops."""

from typing import Any

from skinterp import _stored

# Beyond scikit-learn's estimators and NumPy's arrays, which skops trusts itself. Trees and
# B-splines are absent on purpose: compiled code would follow whatever indices a file gave them.
_TRUSTED_BY_MODULE = {
    _stored.__name__: _stored.__all__,
    "builtins": ["range"],
    "numpy": ["dtype", "number"],
    "sklearn.compose._column_transformer": ["make_column_selector"],
    "sklearn.metrics._scorer": ["_MultimetricScorer", "_PassthroughScorer"],
    "sklearn.model_selection._search_successive_halving": [
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
    ],
    "sklearn.model_selection._split": [
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
        "_CVIterableWrapper",
    ],
    "sklearn.utils._metadata_requests": ["MetadataRequest", "MethodMetadataRequest"],
    "sksurv._dataframe._categorical_semantics": ["ColumnSemantics"],
    "sksurv.functions": ["StepFunction"],
    "sksurv.linear_model.coxnet": ["CoxnetSurvivalAnalysis"],
    "sksurv.linear_model.coxph": ["BreslowEstimator", "CoxPHSurvivalAnalysis"],
    "sksurv.metrics": [
        "as_concordance_index_ipcw_scorer",
        "as_cumulative_dynamic_auc_scorer",
        "as_integrated_brier_score_scorer",
        "concordance_index_ipcw",
        "cumulative_dynamic_auc",
        "integrated_brier_score",
    ],
    "sksurv.preprocessing": ["OneHotEncoder"],
}
_TRUSTED = [f"{module}.{name}" for module, names in _TRUSTED_BY_MODULE.items() for name in names]


def read_with_skops(data: bytes) -> Any:
    """Build the objects of an archive, if each is of a trusted type."""
    import skops.io

    unknown = [name for name in skops.io.get_untrusted_types(data=data) if name not in _TRUSTED]
    if unknown:
        raise ValueError(f"it holds types that are not trusted: {', '.join(unknown)}")
    return skops.io.loads(data, trusted=_TRUSTED)
