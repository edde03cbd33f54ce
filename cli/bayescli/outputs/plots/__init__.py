"""Pictures of the data, the answers and the fit. `gallery`, `options` and `picture` load no matplotlib."""
