# People grow until about 18 and then stop.
extends: height_quadratic.yaml
title: Height that levels off at 18
formula: height ~ pmin(age, 18)
newdata:
  ages: {age: [2, 5, 18, 60, 80]}
questions:
  height:
    ask: expected(ages)
    title: Average height by age
    label: Height (cm)
    plot: {kind: curve, x: age, points: true}
