"""Fitting weights and constants to data, and weighing a fit against its size."""
