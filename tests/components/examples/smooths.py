"""Surfaces and cycles."""

MODELS = {
    "surface": ("y ~ z + s(scale(x), z, k = 8)",),
    "tensor": ("count ~ t2(x, z, k = c(3, 4))", "poisson"),
    "tensor by": ("y ~ s(x, k = 4) + t2(x, z, k = 3, by = w)",),
    "cycle": ('y ~ x + arm + s(z, bs = "cc", period = 1.5, k = 4, by = arm)',),
}
