"""Depth from the landmarks of one picture: a Gaussian model of 3D shape, how it is learned, and how it is fitted."""
