"""Models with a cycle of known length."""

MODELS = {"sines and cosines": ("y ~ fourier(z, period = 2.5, k = 2) + (1 | school)",)}
