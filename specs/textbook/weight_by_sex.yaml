# Two means by an index variable, with stated priors, in pounds and feet.
title: The weights of adult women and men
dataset:
  url: https://raw.githubusercontent.com/rmcelreath/rethinking/ac1b3b2cda83f3e14096e2d997a6e30ad109eeee/data/Howell1.csv
  sha256: 768d2fb53d44490b35260903f58955548b26f587e7afaf4e00b2603715279bbd
  filter: age >= 18
  derive:
    pounds: weight * 2.2046226
    feet: height / 30.48
    sex: ifelse(male == 1, "male", "female")
formula:
  - pounds ~ a
  - a ~ 0 + sex
priors:
  a: normal(130, 20)
  sigma: uniform(0, 25)
newdata:
  woman: {sex: female}
  man: {sex: male}
questions:
  contrast:
    ask: "`a~sex[female]` - `a~sex[male]`"
    title: Difference in mean weight
    label: Women minus men (pounds)
  two_people:
    ask: predicted(woman) - predicted(man)
    title: Difference between one woman and one man
    label: Woman minus man (pounds)
    plot: {split: 0}
report: {interval: 0.89}
