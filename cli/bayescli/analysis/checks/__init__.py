"""Checks of a model against its data, by quantile residuals."""
