# An A/B test. 4,870 job applications were each given, at random, a name that sounds White or Black.
# The data are counts: applications sent and calls received, for each kind of name in each city.
title: Does the name on a résumé change who gets a call?
dataset: data/callbacks.csv
formula: calls | trials(sent) ~ name + city
family: binomial

newdata:
  arms: {grid: {name: all, city: all, sent: 1}} # of one trial, the expected count is the rate

questions:
  rates:
    ask: expected(arms)
    title: Callback rate by name and city
    label: Callback rate
    format: percent
    plot: {kind: halfeye, y: city, color: name}
  calls_by_name: # the whole experiment, replayed with every application in one arm
    ask: means(name = c("Black", "White"))
    hide: true
  gap:
    ask: contrast(calls_by_name) / mean(data$sent)
    title: Gap in callback rates
    subtitle: White-sounding names minus Black-sounding names
    label: Percentage points
    format: percent
  lift:
    ask: contrast(calls_by_name, ratio = TRUE) - 1
    title: Extra calls for a White-sounding name
    label: Relative lift
    format: percent
  lift_over_a_quarter:
    ask: lift > 0.25
    title: Chance that the lift is over 25%
