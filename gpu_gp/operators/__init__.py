"""Selection, and the variation of trees that several methods share."""
