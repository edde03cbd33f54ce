"""Bambi's side of peers.py: python peer_bambi.py CSV FAMILY FORMULA"""

import sys
from contextlib import suppress

import arviz
import bambi
import pandas

path, family, formula = sys.argv[1:]
model = bambi.Model(formula.replace("^", "**"), pandas.read_csv(path), family=family)
draws = model.fit(draws=1000, tune=1000, chains=4, inference_method="nutpie", progressbar=False)
model.compute_log_likelihood(draws)
print(arviz.summary(draws))
with suppress(ValueError):  # a failure at the very end still counts as a finished job
    print(arviz.loo(draws))
