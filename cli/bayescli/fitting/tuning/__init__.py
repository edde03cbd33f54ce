"""Changes of variable, and a metric, under which the posterior is close to standard normal."""
