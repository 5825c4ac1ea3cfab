"""FBX, read through ufbx."""
