// y ~ a * exp(k * x) - 1 / 2 + (z > 0)
// a ~ 0 + arm
// k ~ (1 | school)
// family: gaussian, link: identity

data {
  int<lower=1> N;
  matrix[N, 3] X_nl_1;  // arm[a], arm[b], arm[c]
  array[N] int<lower=1> group_1;  // school
  vector[N] x_1;  // x
  vector[N] x_2;  // (z>0)
  vector[N] y;
  int<lower=1> J_1;  // the groups of school
  // The default priors, scaled to the data
  real prior_1_rate;
  real prior_2_rate;
}

parameters {
  real<lower=0> sigma;
  // sd_1[1]: k~sd(Intercept|school)
  vector<lower=0>[1] sd_1;
  // b[1]: a~arm[a]
  // b[2]: a~arm[b]
  // b[3]: a~arm[c]
  // b[4]: k~Intercept
  vector[4] b;
  vector[J_1] z_1;
}

transformed parameters {
  vector[J_1] r_1 = sd_1[1] * z_1;
  vector[4] log_prior;
  log_prior[1] = exponential_lpdf(sigma | prior_1_rate);  // sigma
  log_prior[2] = exponential_lpdf(sd_1[1] | prior_2_rate);  // sd(|school)
  log_prior[3] = normal_lpdf(b[1:3] | 1, 1);  // a
  log_prior[4] = normal_lpdf(b[4] | 0, 0.3);  // k
}

model {
  vector[N] eta_nl_1 = X_nl_1 * b[1:3];  // a
  vector[N] eta_nl_2 = b[4] + r_1[group_1];  // k
  vector[N] eta = eta_nl_1 .* exp(eta_nl_2 .* x_1) - 0.5 + x_2;
  // y ~ gaussian, with the identity link
  y ~ normal(eta, sigma);
  z_1 ~ std_normal();
  target += sum(log_prior);
}
