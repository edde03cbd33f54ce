# Sudden infant deaths in the 100 counties of North Carolina, 1974 to 1978.
# Most counties had only a few, so their own rates are mostly noise. The model borrows from each one's neighbours.
title: Where was sudden infant death more common?
dataset:
  path: data/infant_deaths.csv
  derive: # the deaths that a county would have had at the state's rate
    at_state_rate: births * sum(deaths) / sum(births)

matrices: # Dare and Hyde have no neighbours, and are listed alone
  W: {pairs: data/county_neighbours.csv}

# rhocar is the share of the counties' variance that follows the map.
formula: deaths ~ offset(log(at_state_rate)) + car(W, gr = county, type = "bym2")
family: poisson
priors:
  Intercept: normal(0, 1)
  sdcar: exponential(1)

newdata: # where one death is expected, the mean is the risk relative to the state's
  counties: {grid: {county: all, at_state_rate: 1}}
  highest_raw_rates: {rows: {county: [Anson, Northampton, Washington, Halifax, Hertford], at_state_rate: 1}}

questions:
  relative_risk:
    ask: expected(counties)
    title: Each county's risk, relative to the state's
    label: Relative risk
    plot: {kind: interval, y: county}
  raised:
    ask: expected(highest_raw_rates) > 1.5
    title: Chance that the risk is over 1.5 times the state's
    subtitle: In the five counties with the highest raw rates
