"""The cost of predicting one patient from a raw table."""
