"""Detectors of instrumental artefacts in spectra."""
