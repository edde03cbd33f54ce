"""A Model to a Stan Program."""
