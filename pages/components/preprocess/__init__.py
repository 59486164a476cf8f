"""Components of the Preprocess page."""
