"""The distributions of an outcome, each in NumPy and in Stan."""
