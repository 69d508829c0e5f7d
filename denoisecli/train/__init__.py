"""Training: recipes, data, noise models and the loop."""
