# A dose-response curve. Five rabbits got rising doses (micrograms) of phenylbiguanide, which raises
# blood pressure: once after saline, and once after the blocker MDL 72222.
title: How far does a blocker shift the dose-response curve?
dataset: data/rabbits.csv

# The first formula is an S-curve in the log of the dose. Each of its unknowns has a formula of its own.
formula:
  - rise ~ top * inv_logit(steepness * (log(dose) - log_ed50))
  - top ~ 1 + (1 | rabbit)
  - steepness ~ 1
  - log_ed50 ~ 0 + treatment + (1 | rabbit)

# The coefficients of a nonlinear formula have no default priors.
priors:
  top: normal(30, 10)
  top~sd: normal(0, 5)
  steepness: lognormal(1, 0.5)
  log_ed50: normal(4, 1) # half the top effect at 8 to 400 micrograms
  log_ed50~sd: normal(0, 0.5)

newdata:
  doses: {grid: {treatment: all, dose: {from: 10, to: 200, points: 20}}, groups: typical}
  treatments: {grid: {treatment: all}, groups: typical}

questions:
  response:
    ask: expected(doses)
    title: Rise in blood pressure, for a typical rabbit
    label: Rise in blood pressure
    plot: {kind: curve, x: dose, color: treatment, points: true}
  ed50:
    ask: exp(parameter(treatments, "log_ed50"))
    title: Dose that gives half the top effect
    label: Micrograms
    plot: density
  shift:
    ask: contrast(ed50, treatment, ratio = TRUE)
    title: How many times the dose it takes after the blocker
    label: Ratio of doses

plots:
  rabbits: {kind: scatter, x: dose, y: rise, color: treatment, facet: rabbit, title: Each rabbit's responses}
