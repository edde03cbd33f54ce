# A random-effects meta-analysis of 13 trials of the BCG vaccine against tuberculosis.
title: How well does the BCG vaccine protect?
dataset:
  path: data/bcg.csv
  derive: # each trial's log risk ratio, and its usual large-sample standard error
    log_ratio: log((vaccinated_cases / vaccinated) / (control_cases / controls))
    error: sqrt(1 / vaccinated_cases - 1 / vaccinated + 1 / control_cases - 1 / controls)

# se() gives each estimate its known error. The group term lets the true effects differ.
formula: log_ratio | se(error) ~ 1 + (1 | trial)
priors:
  Intercept: normal(0, 2)
  sd: normal(0, 1)

newdata:
  each_trial: {grid: {trial: all}}
  next_trial: {rows: {trial: next}, groups: new}

questions:
  pooled:
    ask: exp(Intercept)
    title: Risk ratio in a typical trial
    subtitle: Below 1, the vaccine protects
    label: Risk ratio
  trials:
    ask: expected(each_trial)
    title: Each trial's effect, partly pooled
    label: Log risk ratio
    plot: {kind: forest, y: trial, sort: ascending, split: 0}
  helps_next_time: # the trials differ so much that this is less sure than the average
    ask: expected(next_trial) < 0
    title: Chance that the vaccine protects in a new setting
