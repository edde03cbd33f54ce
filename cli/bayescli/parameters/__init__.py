"""Blocks of parameters, and their priors."""
