"""Everything computed from the draws."""
