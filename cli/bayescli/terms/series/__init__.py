"""Values that are correlated within a series: the residuals of `ar()` and `unstr()`, or a latent series."""
