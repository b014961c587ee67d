"""The outcome, risk sets, the training cohort, product limits and checks of arguments."""
