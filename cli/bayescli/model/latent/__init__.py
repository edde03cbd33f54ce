"""Predictors whose true values are parameters: their Stan code, and scores that average over them."""
