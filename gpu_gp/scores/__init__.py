"""What is reported of a model: its errors and proof on bits, and its fit on numbers."""
