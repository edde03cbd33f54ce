"""Pictures of the data, the answers and the fit. Importing `gallery` or `picture` does not load matplotlib."""
