# One numeric predictor. The intercept is the income at age 0, so ask about a real age.
title: Do older commuters earn more?
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
formula: income ~ age
newdata:
  forty: {age: 40}
questions:
  income_at_40:
    ask: expected(forty)
    title: Average income at 40
    label: Income
    format: dollar
