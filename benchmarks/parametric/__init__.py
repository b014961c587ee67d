"""Parametric models: truth beyond follow-up, accuracy on real cohorts, and speed."""
