"""Stated priors read and matched to parameters, and defaults for the rest."""
