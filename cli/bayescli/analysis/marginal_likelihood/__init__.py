"""Models weighed against each other by their marginal likelihoods."""
