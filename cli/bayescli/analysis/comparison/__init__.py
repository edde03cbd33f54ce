"""Models side by side, on how well they predict rows that they have not seen."""
