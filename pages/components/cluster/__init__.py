"""Components of the Cluster page."""
