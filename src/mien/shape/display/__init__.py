"""Pictures, heat maps and sliders that show changes of shape."""
