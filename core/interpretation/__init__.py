"""What the clusters are: their peaks, the factors that they follow, and the labels that they contradict."""

from core.interpretation.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
