"""From trials to scores, intervals and saliency maps, and the choice of the next pairs."""
