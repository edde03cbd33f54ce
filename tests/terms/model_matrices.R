# Writes model_matrices.json: Rscript model_matrices.R
library(splines)
n <- 1:18
d <- data.frame(y = n, x = round(3 * sin(n) + n / 4, 1), z = n %% 5, a = letters[n %% 3 + 1],
                b = c("u", "v")[(n %/% 3) %% 2 + 1], l = n %% 4 == 0)
formulas <- c("a * b", "0 + a + b", "a:b - 1", "a / b", "x:a", "x:z + a:x", "a + a:x", "(x + z + b)^2 - x:z",
              "0 + x + a", "x:b + a", "l * x", "0 + l", ". - z", "b + x %in% b", "factor(z)", "poly(x, 3)",
              "poly(x, 2, raw = TRUE):b", "bs(x, df = 5)", "bs(x, degree = 2, knots = c(1, 3))", "ns(x, df = 3)",
              "0 + ns(x, knots = 2, intercept = TRUE)", "scale(x) + log(z + 1)")
matrix_of <- function(terms, ...) unname(model.matrix(as.formula(paste("y ~", terms)), d, ...))
cases <- lapply(formulas, function(terms) list(terms = terms, matrix = matrix_of(terms)))
for (kind in c("sum", "helmert", "poly")) {
  coded <- matrix_of("a * x", contrasts.arg = list(a = paste0("contr.", kind)))
  cases <- c(cases, list(list(terms = "a * x", contrast = kind, matrix = coded)))
}
lines <- vapply(cases, jsonlite::toJSON, "", digits = 8, auto_unbox = TRUE)
writeLines(c(paste0('{"data": ', jsonlite::toJSON(as.list(d)), ', "cases": ['), paste(lines, collapse = ",\n"), "]}"),
           "model_matrices.json")
