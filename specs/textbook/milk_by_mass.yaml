# Each clade also gets its own slope in body mass.
extends: milk_by_clade.yaml
title: Milk energy by clade and body mass
dataset:
  derive:
    mass_c: center(mass)
formula:
  - K ~ a + b * mass_c
  - a ~ 0 + clade
  - b ~ 0 + clade
priors:
  b: normal(0, 0.5)
questions:
  energy: {title: "Milk energy by clade, at the mean body mass"}
