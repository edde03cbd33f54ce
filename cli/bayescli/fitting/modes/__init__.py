"""The search for the mode that holds the mass."""
