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
