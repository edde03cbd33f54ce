# A randomised experiment: Spanish speakers were placed on some commuters' platforms.
# A higher att_end is a more conservative attitude to immigration.
title: Does exposure change attitudes to immigration?
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
formula: att_end ~ 0 + treatment
newdata:
  arms: {treatment: [Treated, Control]}
  treated: {treatment: Treated}
  control: {treatment: Control}
questions:
  attitudes:
    ask: expected(arms)
    title: Average attitude in each arm
    label: Attitude at the end
  average_effect:
    ask: expected(treated) - expected(control)
    title: Average effect of the treatment
    label: Treated minus control
    plot: {split: 0}
  two_people: # far wider, since people differ within an arm
    ask: predicted(treated) - predicted(control)
    title: Difference between one treated and one control commuter
    label: Treated minus control
    quantiles: [0.9]
