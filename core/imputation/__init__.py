"""Imputation of missing values."""

from core.imputation.base import Imputer, default_imputer
from core.imputation.comparison import compare_imputers

__all__ = ["Imputer", "compare_imputers", "default_imputer"]
