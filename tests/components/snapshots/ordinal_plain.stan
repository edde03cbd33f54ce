// grade ~ x * arm + mo(dose) + (1 | school)
// family: cumulative, link: logit

functions {
  real softplus(real x) { return log1p_exp(x); }
  vector softplus(vector x) { return log1p_exp(x); }
}

data {
  int<lower=1> N;
  matrix[N, 5] X;  // x, arm[b], arm[c], x:arm[b], x:arm[c]
  array[N] int<lower=1> level_6;  // mo(dose)
  array[N] int<lower=1> group_1;  // school
  int n_capped;
  array[n_capped] int high_cut_capped;
  array[n_capped] int index_capped;
  int n_floored;
  array[n_floored] int low_cut_floored;
  array[n_floored] int index_floored;
  int n_inner_distinct;
  array[n_inner_distinct] int low_cut_inner_distinct;
  array[n_inner_distinct] int high_cut_inner_distinct;
  vector[n_inner_distinct] tally_inner_distinct;
  matrix[6, 6] b_to_original;  // from centred predictors to predictors as given
  vector[6] b_shift;  // the means that were taken out of the predictors
  int<lower=1> J_1;  // the groups of school
  // The default priors, scaled to the data
  vector[3] prior_1_nu;
  vector[3] prior_1_mu;
  vector[3] prior_1_sigma;
  real prior_3_nu;
  real prior_3_mu;
  real prior_3_sigma;
  vector[6] prior_4_nu;
  vector[6] prior_4_mu;
  vector[6] prior_4_sigma;
}

parameters {
  ordered[3] threshold;
  simplex[3] steps_6;  // steps(mo(dose))
  // sd_1[1]: sd(Intercept|school)
  vector<lower=0>[1] sd_1;
  // b[1]: x
  // b[2]: arm[b]
  // b[3]: arm[c]
  // b[4]: x:arm[b]
  // b[5]: x:arm[c]
  // b[6]: mo(dose)
  vector[6] b;
  vector[J_1] z_1;
}

transformed parameters {
  vector[J_1] r_1 = sd_1[1] * z_1;
  vector[4] log_prior;
  log_prior[1] = student_t_lpdf(threshold | prior_1_nu, prior_1_mu, prior_1_sigma);  // threshold
  log_prior[2] = dirichlet_lpdf(steps_6 | [1, 1, 1]');  // steps(mo(dose))
  log_prior[3] = student_t_lpdf(sd_1[1] | prior_3_nu, prior_3_mu, prior_3_sigma);  // sd(|school)
  log_prior[4] = student_t_lpdf(b | prior_4_nu, prior_4_mu, prior_4_sigma);  // slopes
}

model {
  vector[N] eta = X * b[1:5] + (b[6] * 3 * append_row(0, cumulative_sum(steps_6)))[level_6] + r_1[group_1];
  // grade ~ cumulative, with the logit link
  vector[n_capped] mu_capped = eta[index_capped];
  target += -sum(softplus(-(threshold[high_cut_capped] - mu_capped)));
  vector[n_floored] mu_floored = eta[index_floored];
  target += -sum(softplus(threshold[low_cut_floored] - mu_floored));
  target += dot_product(tally_inner_distinct, log1m_exp(threshold[low_cut_inner_distinct] - threshold[high_cut_inner_distinct]));
  z_1 ~ std_normal();
  target += sum(log_prior);
}

generated quantities {
  vector[6] b_original = b_to_original * b;  // the coefficients that are reported
  vector[3] threshold_original = threshold + dot_product(b_shift, b);
}
