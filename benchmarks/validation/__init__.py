"""External validation, and `compare` beyond plain folds."""
