# A graded item-response model: 300 people rated five statements about themselves from 1 to 6.
title: How well does each statement measure neuroticism?
dataset:
  path: data/neuroticism.csv # one row for each answer
  recode:
    item: {N1: angry, N2: irritated, N3: mood swings, N4: blue, N5: panic}

# Each item has its own thresholds and discrimination. The persons' trait gets an sd of 1, as its unit.
formula:
  - answer | thres(gr = item) ~ gender + (1 | person)
  - disc ~ 0 + item
family: cumulative

newdata:
  items: {grid: {item: all}}
  women: {grid: {item: all, gender: female}, groups: average}

questions:
  discrimination:
    ask: parameter(items, "disc")
    title: How sharply each statement sorts people
    label: Log odds of a higher answer, for one sd of the trait
  agreement:
    ask: expected(women, c(4, 5, 6))
    title: Share of women who find the statement accurate
    subtitle: An answer of 4, 5 or 6
    format: percent
