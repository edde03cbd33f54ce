# A mediation. 123 students read an article that foresaw a shortage of sugar. At random, they were told
# that it would run on the front page or inside a supplement. They then rated, from 1 to 7, how much it
# would sway other people (influence), and how soon and how much they meant to buy (reaction).
title: Does the front page make people buy because they think that others will?
dataset:
  path: data/sugar_article.csv
  levels:
    placement: [inside, front]

# The placement may work through the presumed influence, and may also change how much that matters.
outcomes:
  - formula: influence ~ placement
  - formula: reaction ~ placement * influence

newdata:
  inside: {from: data, set: {placement: inside}, simulate: [influence]}
  front: {from: data, set: {placement: front}, simulate: [influence]}
  # On the front page, but each reader presumes the influence that they would have presumed inside.
  crossed: {from: front, simulate: {influence: inside}}

questions:
  total:
    ask: mean(expected(front, outcome = "reaction") - expected(inside, outcome = "reaction"))
    title: The whole effect of the front page
    label: Points of reaction
    plot: {split: 0}
  direct:
    ask: mean(expected(crossed, outcome = "reaction") - expected(inside, outcome = "reaction"))
    title: The natural direct effect
    label: Points of reaction
    plot: {split: 0}
  indirect:
    ask: total - direct
    title: The natural indirect effect, through presumed influence
    label: Points of reaction
    plot: {split: 0}
