"""The outcome record, risk sets, the training cohort and product limits."""
