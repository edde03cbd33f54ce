# A trunk is roughly a cone, so its volume should be a power of its diameter: a straight line in logs.
# The questions are inherited, and their answers are still in cubic feet.
extends: trees.yaml
title: Timber in a cherry tree, as a power of its diameter
formula: log(volume) ~ log(diameter)
newdata:
  sizes: {grid: {diameter: {to: 21, points: 14}}} # more points, since this curve bends
