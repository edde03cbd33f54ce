# A curve of unknown shape: the acceleration of a head (in g) in the milliseconds after a simulated crash.
title: How hard is the head thrown in a motorcycle crash?
dataset: data/helmet.csv
formula: acceleration ~ gp(time)

# The readings end at 57.6 milliseconds. Past that the curve returns to its mean, and its band widens.
newdata:
  course: {grid: {time: {from: 2, to: 70, by: 1}}}
  jolt: {time: 21}
  rebound: {time: 31}

questions:
  swing:
    ask: expected(rebound) - expected(jolt)
    title: Swing from the jolt to the rebound
    label: g
  curve:
    ask: expected(course)
    title: Acceleration after the impact
    label: g
    plot: {kind: curve, x: time, points: true}
