"""Every refusal and warning about a user's table, outcome or comparison."""

from skinterp._checks._giveaway import find_giveaways
from skinterp._checks._scope import part_of, taken_as_is

__all__ = ["find_giveaways", "part_of", "taken_as_is"]
