"""Leave-one-out cross-validation from a single fit, and the other measures of fit."""
