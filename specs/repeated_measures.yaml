# Repeated measures. 18 people had three hours in bed a night, and their reaction times (ms) were
# measured daily. Days 0 and 1 were for training; day 2 is the baseline.
title: What does lost sleep do to reaction time?
dataset:
  path: data/sleep.csv
  filter: day >= 2
  derive:
    nights: day - 2

# Each subject has a baseline and a slope of their own, and the two may be correlated.
formula: reaction ~ nights + (nights | subject)

newdata:
  week: {grid: {nights: {from: 0, to: 7, points: 8}}, groups: average} # the population's mean
  newcomer: {rows: {nights: [0, 7]}, groups: new} # one person who was not in the study
  subjects: {grid: {subject: all, nights: 0}}

questions:
  average:
    ask: expected(week)
    title: Average reaction time over a week of short nights
    label: Reaction time (ms)
    plot: {kind: curve, x: nights, points: true}
  each_subject:
    ask: slope(subjects, nights)
    title: Slowing for each subject
    label: ms a night
    plot: {kind: interval, y: subject}
  newcomer_slows:
    ask: contrast(expected(newcomer), nights)
    title: How much a new person slows in a week
    label: ms
    plot: {split: 0}
