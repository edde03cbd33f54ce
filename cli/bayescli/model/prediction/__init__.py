"""What a fitted model says about cases, from its draws, a block of draws and rows at a time."""
