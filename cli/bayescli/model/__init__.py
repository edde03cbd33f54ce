"""Formula to terms, priors resolved, prediction and log-likelihood in NumPy."""
