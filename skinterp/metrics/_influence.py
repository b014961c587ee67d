"""The names under which comparisons import the evaluation."""

from skinterp.metrics._evaluation import SCORES, Assessment, Evaluation, Prediction, plan_evaluation

__all__ = ["SCORES", "Assessment", "Evaluation", "Prediction", "plan_evaluation"]
