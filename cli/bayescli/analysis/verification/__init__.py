"""A new fit held against recorded figures, within Monte Carlo error."""
