"""Exact samplers for large jobs. Each is a module of `catalog/` that sets `SAMPLER`."""
