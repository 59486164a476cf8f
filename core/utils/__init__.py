"""General-purpose helpers with no knowledge of spectra."""
