"""The one grammar, for expressions and formulas alike."""
