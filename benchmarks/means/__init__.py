"""Standardised risks and restricted means."""
