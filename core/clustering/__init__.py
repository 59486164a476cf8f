"""Clustering methods. `Clusterer.registry()` lists them."""
