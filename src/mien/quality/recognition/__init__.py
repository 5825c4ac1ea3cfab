"""Face recognisers, and the pairs of real or synthetic photos that they compare."""
