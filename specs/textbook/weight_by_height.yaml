# A line for each sex. At equal heights, the difference in weight all but goes.
extends: weight_by_sex.yaml
title: Weight by height and sex
dataset:
  derive:
    feet_c: center(feet)
formula:
  - pounds ~ a + b * feet_c
  - a ~ 0 + sex
  - b ~ 0 + sex
priors:
  b: normal(0, 25)
  sigma: uniform(0, 50)
newdata:
  woman: {feet: 5}
  man: {feet: 5.5}
  heights: {grid: {sex: all, feet: {from: 4.4, to: 6, points: 9}}}
questions:
  contrast: {title: Difference in mean weight at the mean height}
  two_people: {title: Difference between a woman of 5 feet and a man of 5.5}
  lines:
    ask: expected(heights)
    title: Weight against height
    label: Weight (pounds)
    plot: {kind: curve, x: feet, color: sex, facet: sex, lines: 40, points: true}
