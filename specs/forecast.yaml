# A forecast. The sea's mean surface temperature (degrees Celsius) off Peru and Ecuador, for each month from
# 1991 to 2010. It follows the seasons, and El Niño and La Niña move it for a year or so at a time.
title: How warm will the sea be in 2011 and 2012?
dataset: data/sea.csv

# The waves are the seasons. ar() lets each month's departure from them follow those of the two before.
formula: temperature ~ fourier(month, period = 365.25, k = 2) + ar(month, p = 2)

newdata:
  ahead: {grid: {month: {from: 2011-01-01, to: 2012-12-01, by: month}}}
  next_quarter: {grid: {month: {from: 2011-01-01, to: 2011-03-01, by: month}}}

questions:
  forecast:
    ask: predicted(ahead) # carries on from the cool end of 2010
    title: Forecast of the sea's temperature
    label: Temperature (°C)
    plot: {kind: curve, x: month}
  anomaly:
    ask: predicted(ahead) - expected(ahead) # expected() is the usual value for the time of year
    title: Forecast of the departure from the season's usual temperature
    label: Departure (°C)
    plot: {kind: curve, x: month}
  first_quarter:
    ask: mean(predicted(next_quarter)) # the months are one path, so their errors do not cancel
    title: Mean temperature from January to March 2011
    label: Temperature (°C)
