"""How work is run: compiled kernels, threads, processes and clusters."""
