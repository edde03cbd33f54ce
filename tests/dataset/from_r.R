# Writes from_r.rda, for the things that only R itself saves.
kinds <- data.frame(
  count = 1:3,
  size = c(0.1, NA, NaN),
  flag = c(TRUE, NA, FALSE),
  word = c("None", NA, iconv("Zo\u00eb", "UTF-8", "latin1")),
  digits = as.character(c(10L, 9L, 10L)),
  dose = factor(c("low", "high", NA), levels = c("low", "mid", "high"), ordered = TRUE),
  day = as.Date(c("2024-02-29", NA, "1969-12-31")),
  moment = as.POSIXct("2024-03-01 12:00:00", tz = "UTC"),
  row.names = c("a", "b", "c")
)
kinds$vote <- structure(c(2, 1, 2), labels = c(Yes = 1, No = 2), class = c("haven_labelled", "double"))
kinds$nested <- list(1, "a", NULL)
other <- data.frame(x = 1)
helper <- function(x) x + 1
save(kinds, other, helper, file = "from_r.rda", compress = "xz")

# And workspace.rda: a data frame after a fitted model and other things that are not data.
survey <- data.frame(region = factor(c("NA", "EU", NA, "EU")), country = c("NA", NA, "DE", "FR"))
survey$age <- haven::labelled_spss(c(30, 999, -2, 41), na_values = 999, na_range = c(-9, -1))
survey$vote <- haven::labelled_spss(c(1, 2, 9, 1), c(Yes = 1, No = 2, Refused = 9), na_values = 9)
survey$word <- haven::labelled_spss(c("a", "x", "b", "a"), na_values = "x")
survey$moment <- as.POSIXct(c("2024-01-15 00:30", "2024-07-15 00:30", NA, NA), tz = "Europe/Berlin")
model <- glm(y ~ x, poisson, list(x = 1:4, y = c(2, 4, 5, 9)))
# Bytecode whose constants hold bytecode, as in the classes of lme4.
nested <- compiler::cmpfun(as.function(list(as.call(list(compiler::cmpfun(function() 1 + 1))))))
things <- list(as.raw(1:5), .BaseNamespaceEnv, as.environment("package:stats"))
suppressWarnings(save(model, nested, things, survey, file = "workspace.rda", compress = "xz"))
