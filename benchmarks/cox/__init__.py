"""Accuracy and speed of the Cox models."""
