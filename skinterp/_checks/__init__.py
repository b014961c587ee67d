"""Every refusal and warning about a user's table, outcome or comparison."""

from skinterp._checks._giveaway import find_giveaways
from skinterp._checks._groups import refuse_incomplete
from skinterp._checks._scope import current_scope, in_scope, part_of, taken_as_is

__all__ = [
    "current_scope",
    "find_giveaways",
    "in_scope",
    "part_of",
    "refuse_incomplete",
    "taken_as_is",
]
