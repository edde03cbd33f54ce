# Multilevel regression with poststratification. A sample of 200 Californian schools has too many middle
# and high schools, and 76% of it met the state's target for test scores. A census of all 6,194 schools
# gives the weights that correct for this. The true share is known: 82.7%.
title: What share of California's schools met their target?
dataset:
  path: data/schools_sample.csv
  levels:
    type: [Elementary, Middle, High]
formula: met_target ~ type + poverty + (1 | county) # poverty: the share of pupils with subsidised meals
family: bernoulli

# One row for each kind of school in each county, with their number.
# Seventeen counties have no school in the sample; `new` draws their effects from those of the others.
newdata:
  census: {file: data/schools_population.csv, groups: new}

questions:
  state:
    ask: mean(expected(census), weights = census$schools)
    title: Schools that met their target, in the whole state
    label: Share of schools
    format: percent
  by_type:
    ask: mean(expected(census), by = census$type, weights = census$schools)
    title: Schools that met their target, by type
    label: Share of schools
    format: percent
    plot: halfeye
  by_county:
    ask: mean(expected(census), by = census$county, weights = census$schools)
    title: Schools that met their target, by county
    label: Share of schools
    format: percent
    plot: interval
