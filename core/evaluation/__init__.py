"""Health checks of a data set, and estimation of the number of clusters."""
