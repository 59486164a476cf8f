"""Auto: consensus clustering without settings or labels. docs/auto.md explains the method."""

from core.pipelines.auto.guided import GuidedPipeline
from core.pipelines.auto.manual import build_manual_recipe
from core.pipelines.auto.pipeline import AutoPipeline

__all__ = ["AutoPipeline", "GuidedPipeline", "build_manual_recipe"]
