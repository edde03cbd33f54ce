"""The results table: coefficients as a paper gives them, with their ratios, and R²."""
