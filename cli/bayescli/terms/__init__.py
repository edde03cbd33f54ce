"""One file for each kind of term: learned from the fit's rows, replayed on any others."""
