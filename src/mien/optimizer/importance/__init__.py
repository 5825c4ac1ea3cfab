"""How much an error matters at each vertex, from saliency, visibility and motion."""
