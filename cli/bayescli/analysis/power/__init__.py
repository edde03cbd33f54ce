"""How often a study of some size would succeed: its design, the truths behind it, and its outcomes."""
