"""The probability of the data under a model and its priors, by bridge sampling."""
