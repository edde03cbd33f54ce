"""A Program to Draws: one file for each engine."""
