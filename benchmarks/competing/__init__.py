"""Competing causes: the network beside other learners."""
