"""From a long table of visits to the rows of a landmark model."""

from skinterp._landmarks._as_of import Visits, read_landmarks
from skinterp._landmarks._tables import landmark_features, make_landmarks

__all__ = ["Visits", "landmark_features", "make_landmarks", "read_landmarks"]
