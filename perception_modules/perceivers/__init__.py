"""Perceivers that learn from reward which pixels to read."""

from perception_modules.perceivers.default import Perceivers
from perception_modules.perceivers.paper import PaperPerceivers

__all__ = ["PaperPerceivers", "Perceivers"]
