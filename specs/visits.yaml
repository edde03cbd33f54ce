# A trial with repeated visits and dropout. 100 patients with depression had the usual care, or also a
# computer programme of therapy. Their score on the Beck Depression Inventory (lower is better) was taken
# before treatment, and after 2, 3, 5 and 8 months. Only 52 came to the last visit.
title: Does computer-based therapy ease depression?
dataset:
  path: data/blues.csv
  levels: {treatment: [usual, programme]}

# A mixed model for repeated measures: a mean for each arm at each visit, an sd for each visit, and a
# correlation for each pair of visits. Through these, a patient's early scores speak for the ones that are
# missing. That is sound if leaving depends only on what was seen before.
formula:
  - score ~ (baseline + treatment) * factor(month) + drug + unstr(month, patient)
  - sigma ~ 0 + factor(month)

newdata:
  usual: {grid: {month: all, treatment: usual, baseline: 23, drug: "no"}}
  programme: {grid: {month: all, treatment: programme, baseline: 23, drug: "no"}}
  leaver: {rows: {patient: 17, treatment: programme, drug: "no", baseline: 30, month: [5, 8]}}

questions:
  effect:
    ask: expected(programme) - expected(usual)
    title: The programme's effect at each visit
    label: Difference in score, at a baseline of 23
    plot: {kind: interval, y: month, split: 0}
  after_leaving:
    ask: predicted(leaver) # given this patient's own scores, of 30 and 29
    title: What patient 17 would have scored after leaving
    label: Score
