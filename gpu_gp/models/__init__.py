"""Finished models: predicting with them, saving them and exporting them."""
