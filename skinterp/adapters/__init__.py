"""Models of other libraries as survival estimators."""
