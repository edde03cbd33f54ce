# What people thought before predicts far better than their ideology does.
extends: attitude_liberal.yaml
title: Final attitude by starting attitude
formula: att_end ~ att_start
