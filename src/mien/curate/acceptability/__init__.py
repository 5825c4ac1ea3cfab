"""Learns which heads an expert accepts (Borovikov et al. 2025)."""
