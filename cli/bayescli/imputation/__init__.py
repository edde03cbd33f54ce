"""Missing values filled in by chained equations that agree with the model being fitted."""
