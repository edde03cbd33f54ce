"""Finite mixtures: each row comes from one of several components, and the data do not say which."""
