# A mixture. The flippers of 342 penguins fall into two clusters, and the model is not told the species.
# It is then asked how many of the Gentoos it puts in the cluster with long flippers.
title: Two kinds of penguin, from their flippers alone
dataset: data/penguins.csv
formula: flipper ~ 1
family: mixture(gaussian, gaussian)

newdata:
  birds: {grid: {flipper: {from: 190, to: 220, points: 16}}}
  gentoos: {from: data, filter: species == "Gentoo"}

questions:
  long_flippered:
    ask: membership(birds, 2)
    title: The chance that a bird belongs to the second cluster
    label: Probability
    format: percent
    plot: {kind: curve, x: flipper}
  gentoos_recognised:
    ask: mean(membership(gentoos, 2))
    title: Gentoos that are put in the second cluster
    label: Share of Gentoos
    format: percent
