# A parabola follows growth poorly: see the plot of age's effect, then height_plateau.yaml.
title: Height as a parabola in age
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/nhanes.rda
  sha256: 9db1e4ca25229bd8f3ab3eb03f39b07fea16150873c12057b9b2e7bf2f47faf7
formula: height ~ age + I(age^2)
