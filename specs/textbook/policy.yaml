# SIMULATED data, standing in for Schakel's study of Dutch policy: it says nothing about real politics.
# Fit it with --prior-only for 100 curves from the priors, and without for 100 from the posterior.
title: Support among the rich and a policy's chance of passing (simulated)
dataset: ../data/policy_simulated.csv
formula: passed ~ support
family: bernoulli
priors:
  Intercept: normal(0, 3)
  support: normal(0, 0.05)
newdata:
  range: {grid: {support: {from: 0, to: 100, points: 21}}}
questions:
  chance:
    ask: expected(range)
    title: Chance that a policy passes
    subtitle: Simulated data, by the percentage of the rich in favour
    label: Chance of passing
    format: percent
    plot: {kind: curve, x: support, lines: 100, bins: 10}
