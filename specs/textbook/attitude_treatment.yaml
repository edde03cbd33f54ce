# Adjusting for the starting attitude sharpens the estimate of treatment_effect.yaml.
extends: attitude_liberal.yaml
title: The effect of exposure, given starting attitude
dataset:
  levels:
    treatment: [Treated, Control]
formula: att_end ~ treatment + att_start
newdata:
  all_treated: {from: data, set: {treatment: Treated}}
  all_control: {from: data, set: {treatment: Control}}
questions:
  average_effect:
    ask: mean(expected(all_treated) - expected(all_control))
    title: Average effect over the commuters in the study
    label: Treated minus control
    plot: {split: 0}
