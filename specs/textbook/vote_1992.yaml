# An outcome of three labels. Bush sorts first, so the coefficients are log odds against him.
title: The gender gap in the 1992 US election
dataset:
  url: https://raw.githubusercontent.com/PPBDS/primer.data/4dc746b0f3584388d487ce73e6d0d3125bd5c618/data/nes.rda
  sha256: 9c937884e8fd9e4d267db543557e3143e1be170d2686e85947f4ba15390baa26
  filter: year == 1992
  recode:
    pres_vote: {Democrat: Clinton, Republican: Bush, Third Party: Perot}
formula: pres_vote ~ sex
family: categorical
newdata:
  sexes: {sex: [Female, Male]}
questions:
  vote:
    ask: expected(sexes)
    title: Chance of each vote, by sex
  gender_gap:
    ask: expected(sexes, "Clinton")[1] - expected(sexes, "Clinton")[2]
    title: Clinton's share among women, less that among men
    label: Percentage points
    format: percent
plots:
  votes: {kind: bars, x: sex, color: pres_vote, title: The 1992 vote by sex}
