# An index variable: `a` takes one value for each clade, and all four have the same prior.
title: Energy in the milk of primates
dataset:
  url: https://raw.githubusercontent.com/rmcelreath/rethinking/ac1b3b2cda83f3e14096e2d997a6e30ad109eeee/data/milk.csv
  sha256: 094959aa6fd242394c2d0348d8ee29a09bf4964e2b63f447add830922c402e19
  derive:
    K: scale(kcal.per.g)
formula:
  - K ~ a
  - a ~ 0 + clade
priors:
  a: normal(0, 0.5)
  sigma: exponential(1)
newdata:
  clades: {grid: {clade: all}}
questions:
  energy:
    ask: parameter(clades, "a")
    title: Milk energy by clade
    label: Energy (standardised)
    plot: {kind: halfeye, y: clade}
