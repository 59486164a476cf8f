"""Identification of spectra by a search of a labelled library."""

from core.matching.search import LibrarySearch, Overlay, match, search_clusters, search_library

__all__ = ["LibrarySearch", "Overlay", "match", "search_clusters", "search_library"]
