# The first of five models of one outcome. To rank them, give attitude_*.yaml to `bayescli compare`.
title: Final attitude by ideology
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/trains.rda
  sha256: b1b9ad401d81ded0bb9b0929d5c3067573034d2fc7317c21b37f2f11199e9a35
formula: att_end ~ liberal
