"""Episodes: the in-memory record, its file format, and readers of other data formats."""

from worldmodel_env.episodes.dataset import Episodes
from worldmodel_env.episodes.episode import Episode, Source

__all__ = ["Episode", "Episodes", "Source"]
