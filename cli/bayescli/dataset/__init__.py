"""Files to a Table."""
