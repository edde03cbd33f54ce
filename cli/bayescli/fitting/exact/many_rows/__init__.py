"""The parts of the sampler for many rows and few parameters. `metropolis.py` puts them together."""
