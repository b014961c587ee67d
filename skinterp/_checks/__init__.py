"""Every refusal and warning about a user's table, outcome or comparison."""

# ruff: noqa: F401
from skinterp._checks._codes import refuse_coded_times
from skinterp._checks._counts import counted_patients, refuse_counts
from skinterp._checks._features import check_frame, has_the_fitted_names, validate_features
from skinterp._checks._groups import refuse_incomplete
from skinterp._checks._intervals import check_intervals
from skinterp._checks._kinds import column_kind, column_kinds, refuse_dates
from skinterp._checks._leakage import refuse_leaks
from skinterp._checks._outcome import (
    as_column,
    check_complete,
    check_outcome,
    check_pairing,
    count_moved_rows,
    is_outcome,
    read_event,
    read_labels,
    read_time,
)
from skinterp._checks._probabilities import (
    check_length,
    read_probabilities,
    read_risks,
    refuse_falling_risk,
    refuse_reversed,
    refuse_rising_survival,
)
from skinterp._checks._scope import (
    current_scope,
    exempt_columns,
    in_scope,
    named_table,
    part_of,
    taken_as_is,
    whole_columns,
)
from skinterp._checks._status import check_name, listed, name_causes, read_status
from skinterp._checks._subgroup_labels import POOLED, read_subgroups
from skinterp._checks._table import check_table
from skinterp._checks._time_unit import refuse_other_unit
from skinterp._checks._unfamiliar import Unfamiliar, refused_numbers
from skinterp._checks._visits import (
    check_outcome_of_visits,
    check_rows_of_landmarks,
    refuse_conflicting_visits,
    refuse_outcome_in_visits,
    refuse_unplaced_visits,
)
