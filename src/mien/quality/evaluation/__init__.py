"""How well a quality score predicts the errors of a face recogniser."""
