"""The `auto` preset on numbers: a formula is a weighted sum of evolved terms."""
