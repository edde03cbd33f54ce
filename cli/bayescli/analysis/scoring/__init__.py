"""A fit on rows that it has not seen: each row's scores, and the measures that sum them up."""
