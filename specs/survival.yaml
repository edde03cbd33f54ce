# Survival curves. 42 leukaemia patients in remission got the drug 6-MP or served as controls.
# Twelve had not relapsed when last seen, so their times are lower bounds.
title: Does 6-MP prolong remission?
dataset:
  path: data/remission.csv
  derive:
    censored: relapsed == 0 # cens() wants TRUE for the rows with no event
  levels:
    treatment: [control, 6-MP]
formula: weeks | cens(censored) ~ treatment
family: weibull

newdata:
  follow_up: {grid: {treatment: all, week: {from: 0, to: 36, points: 19}}}
  treated: {treatment: 6-MP}

questions:
  in_remission:
    ask: 1 - cdf(follow_up, follow_up$week)
    title: Patients still in remission
    label: Share in remission
    format: percent
    plot: {kind: curve, x: week, color: treatment}
  time_ratio:
    ask: contrast(means(treatment), ratio = TRUE)
    title: How many times as long remission lasts with 6-MP
    label: Ratio of mean times
  half_a_year:
    ask: 1 - cdf(treated, 26)
    title: Treated patients in remission after 26 weeks
    label: Share in remission
    format: percent
