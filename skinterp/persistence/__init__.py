"""Model files that hold no pickle."""

from skinterp.persistence._files import load, save

__all__ = ["load", "save"]
