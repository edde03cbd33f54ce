MODELS = {
    "process": ("y ~ z + gp(x)",),
    "rough process in counts": ('count ~ gp(x, cov = "matern32") + (1 | school)', "poisson"),
    "process of two inputs": ('y ~ gp(x, z, iso = FALSE, cov = "matern52")',),
    "processes by a number and in sigma": (
        ['y ~ gp(x, by = w, cov = "exponential") + gp(z)', "sigma ~ gp(z)"],
    ),
}
