// y ~ x + (x | school)
// family: gaussian, link: identity

functions {
  // Each group's 2 effects have the prior multi_normal_cholesky(0, root), and are written so that z is
  // nearly standard normal in the posterior. A row of info is about the precision of a group's rows, flattened,
  // and a row of score is that times their mean. With the Jacobian, any such values give the same posterior.
  matrix partially_noncentred_2_lp(matrix z, matrix root, matrix info, matrix score, real weight) {
    int J = rows(z);
    // The Cholesky factor of I + weight * root' * info * root, for all groups at once
    vector[J] c11 = sqrt(1 + info * to_vector(weight * root[:, 1] * root[:, 1]'));
    vector[J] c21 = (info * to_vector(weight * root[:, 2] * root[:, 1]')) ./ c11;
    vector[J] c22 = sqrt(1 + info * to_vector(weight * root[:, 2] * root[:, 2]') - c21 .* c21);
    // Solve forwards, add z, and solve backwards
    vector[J] f1 = (score * (weight * root[:, 1])) ./ c11;
    vector[J] f2 = (score * (weight * root[:, 2]) - c21 .* f1) ./ c22;
    vector[J] w2 = (f2 + z[:, 2]) ./ c22;
    vector[J] w1 = (f1 + z[:, 1] - c21 .* w2) ./ c11;
    matrix[J, 2] standard = append_col(w1, w2);
    target += -sum(log(c11 .* c22)) - 0.5 * dot_self(to_vector(standard));
    return standard * root';
  }
}

data {
  int<lower=1> N;
  matrix[N, 2] X;  // Intercept, x
  array[N] int<lower=1> group_1;  // school
  vector[N] Z_1_1;  // Intercept
  vector[N] Z_1_2;  // x
  // The data's rows have been rotated into N rows with the same residual sum of squares.
  vector[N] y;  // y
  real<lower=0> observations;
  vector<lower=0>[2] sd_1_unit;
  matrix[2, 2] r_to_original_1;  // from centred predictors to predictors as given
  // A rough centre and spread of the coefficients. They speed up sampling and do not change the posterior.
  vector[2] b_centre;
  matrix[2, 2] b_factor;
  vector[2] b_prior_precision;
  matrix[2, 3] b_variances;
  matrix[2, 2] b_to_original;  // from centred predictors to predictors as given
  int<lower=1> J_1;  // the groups of school
  // Roughly what the rows say of r_1, and its cross-precision with other parameters. This only speeds up sampling.
  matrix[J_1, 4] info_1;
  vector[2 * J_1] score_1;
  row_vector[1] variance_1;
  matrix[2 * J_1, 2] cross_1;
  // The default priors, scaled to the data
  real prior_1_rate;
  vector[2] prior_2_rate;
  real prior_4_mu;
  real prior_4_sigma;
  real prior_5_mu;
  real prior_5_sigma;
}

parameters {
  real<lower=0> sigma;
  vector[2] sd_1_signed;  // like log(sd_1) for large values, but with no long tail towards 0
  cholesky_factor_corr[2] L_1;
  vector[2] z_b;
  matrix[J_1, 2] z_1;
}

transformed parameters {
  // sd_1[1]: sd(Intercept|school)
  // sd_1[2]: sd(x|school)
  vector[2] sd_1 = sd_1_unit .* abs(sinh(sd_1_signed));
  matrix[2, 2] root_1 = diag_pre_multiply(sd_1, L_1);
  // With few groups, the coefficients are less certain the more the groups differ.
  vector[2] spread_b = inv_sqrt(b_prior_precision + inv(b_variances * square([1, sd_1[1], sd_1[2]]')));
  // b[1]: Intercept
  // b[2]: x
  vector[2] b = b_centre + b_factor * (spread_b .* z_b);
  matrix[J_1, 2] r_1 = partially_noncentred_2_lp(z_1, root_1, info_1,
    to_matrix(score_1 - cross_1 * b, J_1, 2), inv(variance_1[1] * sigma^2));
  vector[5] log_prior;
  log_prior[1] = exponential_lpdf(sigma | prior_1_rate);  // sigma
  log_prior[2] = exponential_lpdf(sd_1 | prior_2_rate);  // sd(|school)
  log_prior[3] = lkj_corr_cholesky_lpdf(L_1 | 1);  // cor(|school)
  log_prior[4] = normal_lpdf(b[1] | prior_4_mu, prior_4_sigma);  // Intercept
  log_prior[5] = normal_lpdf(b[2] | prior_5_mu, prior_5_sigma);  // slopes
}

model {
  vector[N] eta = X * b + col(r_1, 1)[group_1] .* Z_1_1 + col(r_1, 2)[group_1] .* Z_1_2;
  target += -0.5 * dot_self(y - eta) / square(sigma) - observations * log(sigma);
  target += sum(log(cosh(sd_1_signed)));  // the Jacobian of sd_1
  target += sum(log(spread_b));  // the Jacobian of b
  target += sum(log_prior);
}

generated quantities {
  matrix[J_1, 2] r_1_original = r_1 * r_to_original_1';
  matrix[2, 2] covariance_1 = tcrossprod(r_to_original_1 * root_1);
  vector[2] sd_1_original = sqrt(diagonal(covariance_1));
  matrix[2, 2] cor_1 = quad_form_diag(covariance_1, inv(sd_1_original));
  vector[2] b_original = b_to_original * b;  // the coefficients that are reported
}
