# Fit this with: bayescli fit cars.yaml
# The data are R's `cars` (Ezekiel, Methods of Correlation Analysis, 1930): speeds in mph, distances in feet.
title: How far does a car need to stop?
dataset: cars.csv
formula: dist ~ speed

newdata:
  slow: {speed: 10}
  fast: {speed: 20}
  speeds: {grid: {speed: {from: 5, to: 25, points: 5}}}

questions:
  extra_distance:
    ask: expected(fast) - expected(slow)
    title: Extra distance at 20 mph rather than 10
    label: feet
  over_70_feet:
    ask: predicted(fast) > 70
    title: Chance that a car at 20 mph needs more than 70 feet
    format: percent
  by_speed:
    ask: expected(speeds)
    title: Average stopping distance
    plot: {kind: curve, x: speed, points: true}

plots:
  stops: {kind: scatter, x: speed, y: dist}
