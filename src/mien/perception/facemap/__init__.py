"""FaceMap's measured visibility of distortions, spread over a face (Jiang et al. 2024)."""
