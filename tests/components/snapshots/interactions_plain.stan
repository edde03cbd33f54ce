// y ~ x * arm + I(x^2)
// family: gaussian, link: identity

data {
  int<lower=1> N;
  matrix[N, 7] X;  // Intercept, x, arm[b], arm[c], I(x^2), x:arm[b], x:arm[c]
  vector[N] y;
  matrix[7, 7] b_to_original;  // from centred predictors to predictors as given
  // The default priors, scaled to the data
  real prior_1_rate;
  real prior_2_mu;
  real prior_2_sigma;
  vector[6] prior_3_mu;
  vector[6] prior_3_sigma;
}

parameters {
  real<lower=0> sigma;
  // b[1]: Intercept
  // b[2]: x
  // b[3]: arm[b]
  // b[4]: arm[c]
  // b[5]: I(x^2)
  // b[6]: x:arm[b]
  // b[7]: x:arm[c]
  vector[7] b;
}

transformed parameters {
  vector[3] log_prior;
  log_prior[1] = exponential_lpdf(sigma | prior_1_rate);  // sigma
  log_prior[2] = normal_lpdf(b[1] | prior_2_mu, prior_2_sigma);  // Intercept
  log_prior[3] = normal_lpdf(b[2:7] | prior_3_mu, prior_3_sigma);  // slopes
}

model {
  vector[N] eta = X * b;
  // y ~ gaussian, with the identity link
  y ~ normal(eta, sigma);
  target += sum(log_prior);
}

generated quantities {
  vector[7] b_original = b_to_original * b;  // the coefficients that are reported
}
