"""One module for each sampler. No two suit the same model."""
