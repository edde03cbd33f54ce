"""The stated limits on input. The manual lists them."""

EXPRESSION_CHARACTERS = 50_000
EXPRESSION_DEPTH = 100
MODEL_COLUMNS = 2_000
CATEGORIES = 100
