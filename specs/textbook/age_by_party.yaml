# With no intercept, each party's coefficient is its mean age.
title: How old are Democrats and Republicans on the train?
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
formula: age ~ 0 + party
newdata:
  democrat: {party: Democrat}
  three_democrats: {rows: {party: Democrat}, repeat: 3}
  three_republicans: {rows: {party: Republican}, repeat: 3}
questions:
  over_50:
    ask: predicted(democrat) > 50
    title: Chance that a Democrat is over 50
  in_forties:
    ask: predicted(democrat) >= 40 & predicted(democrat) < 50
    title: Chance that a Democrat is in their forties
  age_gap:
    ask: max(predicted(three_democrats)) - min(predicted(three_republicans))
    title: The oldest of three Democrats, less the youngest of three Republicans
    label: Years
plots:
  ages: {kind: histogram, x: age, color: party, title: Ages of commuters by party}
