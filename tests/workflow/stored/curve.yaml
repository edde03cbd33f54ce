dataset: {path: data.csv, derive: {u: x / 2, size: w + 1}}
formula: y | weights(size) ~ s(u, k = 5) + arm
priors: {sigma: {prior: exponential(1), upper: 5}}
sampling: {chains: 2, draws: 50}
newdata:
  known: {x: 4, arm: b}
questions:
  answer: expected(known)
