"""Training rows that a split has cut out of their groups or subjects."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp.exceptions import DataError

_MOST_INCOMPLETE = 0.05


def refuse_incomplete(outcome: Outcome) -> None:
    """Refuse rows of which over 5% of the groups, or subjects, have fewer than y recorded."""
    for name, labels, recorded in [
        ("group", outcome.group, outcome.group_rows),
        ("subject", outcome.subject, outcome.subject_rows),
    ]:
        if labels is None or recorded is None:
            continue
        _, first, counts = np.unique(labels, return_index=True, return_counts=True)
        if (incomplete := counts < recorded[first]).mean() > _MOST_INCOMPLETE:
            raise DataError(
                f"{incomplete.sum():,} of the {len(first):,} {name}s in y lack some of their rows, "
                f"such as {labels[first[incomplete.argmax()]].item()!r}. A model that is tested "
                f"on those rows looks better than it is. Keep {name}s whole: give a search or "
                "cross-validation cv=SurvivalKFold(), or hold rows out with train, test = "
                "next(SurvivalKFold().split(X, y)). If this subset is meant, build its y with a "
                f"new make_target(..., {name}=...)."
            )
