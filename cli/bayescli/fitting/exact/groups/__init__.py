"""Metropolis within Gibbs for models with group effects. A term's effects are (chains, columns, levels)."""
