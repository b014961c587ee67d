"""Saved files: across library versions, and from a cold start."""
