"""What each trainer prints, and how to read it. These names are for trainers that plug in."""

from rlconsole.trainers.ages import AgeSettings
from rlconsole.trainers.base import DriverLog, Marker, Parser, Record, Sign, Trainer
from rlconsole.trainers.stalls import StallCheck, StallChecks, StalledJob

__all__ = [
    "AgeSettings",
    "DriverLog",
    "Marker",
    "Parser",
    "Record",
    "Sign",
    "StallCheck",
    "StallChecks",
    "StalledJob",
    "Trainer",
]
