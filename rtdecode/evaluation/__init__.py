"""Cross-validation through the live engine."""

from rtdecode.evaluation.folds import Control, cross_validate
from rtdecode.evaluation.results import Evaluation

__all__ = ["Control", "Evaluation", "cross_validate"]
