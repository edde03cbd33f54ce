dataset: wards.csv
formula: y ~ x + (1 | ward)
priors:
  Intercept: normal(0, 5)
  x: normal(0, 0.3)
  sd: normal(0, 3)
  sigma: normal(0, 3)
report: {quantiles: [0.1]}
questions:
  doubled: 2 * x
