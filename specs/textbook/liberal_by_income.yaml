# Logistic regression: without trials(), a binomial row is one trial.
title: Are richer commuters less often liberal?
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
formula: liberal ~ income
family: binomial
newdata:
  earner: {income: 100000}
  eight: {rows: {income: [100000, 200000, 300000, 400000]}, repeat: 2}
questions:
  chance:
    ask: expected(earner)
    title: Share of liberals among those who earn $100,000
    label: Share of liberals
    format: percent
  liberals:
    ask: sum(predicted(eight))
    title: Liberals among eight commuters
    subtitle: Two at each of four incomes, from $100,000 to $400,000
    label: Liberals
