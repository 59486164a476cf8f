"""The evidence on a result: stability, the null test, the gap test and random subsets."""

from core.validation.assessment import Assessment, assess_result, compute_assessment_key
from core.validation.random_subsets import compute_random_subset_range
from core.validation.verdict import HIGH_STABILITY

__all__ = [
    "HIGH_STABILITY",
    "Assessment",
    "assess_result",
    "compute_assessment_key",
    "compute_random_subset_range",
]
