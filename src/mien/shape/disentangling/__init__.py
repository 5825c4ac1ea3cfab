"""What changes in a face with one attribute, free of others (Liu et al. 2021)."""
