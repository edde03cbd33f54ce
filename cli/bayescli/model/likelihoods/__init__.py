"""How the rows' outcomes hang together, given the family's parameters in each row."""
