dataset: {path: data.csv, missing: {impute: 2, using: [arm]}}
formula: score ~ poly(dose, 2) + sex + (1 | ward)
sampling: {chains: 2, draws: 50}
newdata:
  known: {dose: 4, sex: f, ward: 3}
questions:
  answer: expected(known)
  overall: mean(expected(data))
