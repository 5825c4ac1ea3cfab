"""FBX: read through ufbx, and written as binary 7.4."""
