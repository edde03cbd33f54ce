# With no interaction, liberals and others get lines of one slope.
extends: attitude_liberal.yaml
title: Final attitude by ideology and starting attitude
formula: att_end ~ liberal + att_start
newdata:
  starts: {grid: {liberal: all, att_start: {from: 3, to: 15, points: 13}}}
questions:
  slopes:
    ask: expected(starts)
    title: Parallel slopes
    label: Attitude at the end
    plot: {kind: curve, x: att_start, color: liberal, points: true}
