# A first regression: timber volume (cubic feet) from the diameter of the trunk (inches).
title: How much timber is in a cherry tree?
dataset: data/trees.csv
formula: volume ~ diameter

# The cases to ask about.
newdata:
  tree: {diameter: 16}
  sizes: {grid: {diameter: {from: 8, to: 20, points: 5}}}

# expected() is the average of such trees; predicted() is one of them.
questions:
  volume_at_16:
    ask: predicted(tree)
    title: Timber in one 16-inch tree
    label: Cubic feet
  over_50:
    ask: predicted(tree) > 50
    title: Chance that such a tree holds over 50 cubic feet
  by_size:
    ask: expected(sizes)
    title: Average volume by diameter
    label: Cubic feet
    plot: {kind: curve, x: diameter, points: true}
