"""What compiled code stands on: Numba, its cache, threads, vectors and random numbers."""
