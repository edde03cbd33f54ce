# With age standardised, the intercept is the income at the mean age, and the slope is for one sd.
# Newdata gives ages in years, which are standardised by the dataset's mean and sd.
title: Income by standardised age
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
  derive:
    z_age: scale(age)
formula: income ~ z_age
newdata:
  ages: {age: [30, 60]}
questions:
  income:
    ask: expected(ages)
    title: Average income at 30 and at 60
    label: Income
    format: dollar
