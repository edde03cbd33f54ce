# More bends than the data call for. Newdata reuses the polynomial basis of the fit.
extends: attitude_liberal.yaml
title: Final attitude as a quartic in starting attitude
formula: att_end ~ poly(att_start, 4)
newdata:
  starts: {att_start: [4, 9, 14]}
questions:
  attitude:
    ask: expected(starts)
    title: Average final attitude, from three starts
    label: Attitude at the end
