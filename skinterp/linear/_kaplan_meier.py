"""Where released pickles look for `KaplanMeier`."""

from skinterp.nonparametric import KaplanMeier

__all__ = ["KaplanMeier"]
