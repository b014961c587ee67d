"""Model files that hold no pickle."""

from skinterp.persistence._files import describe, load, save

__all__ = ["describe", "load", "save"]
