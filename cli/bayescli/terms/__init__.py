"""The summands of linear predictors, and the columns that they are made of."""
