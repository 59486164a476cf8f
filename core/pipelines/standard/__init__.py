"""The standard pipeline: the recipe's preprocessing, imputer, selector and clusterer."""

from core.pipelines.standard.pipeline import StandardPipeline

__all__ = ["StandardPipeline"]
