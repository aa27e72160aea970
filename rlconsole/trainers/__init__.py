"""What each trainer prints, and how to read it. These names are for trainers that plug in."""

from rlconsole.cluster import folders
from rlconsole.trainers.ages import AgeSettings
from rlconsole.trainers.base import DriverLog, Marker, Parser, Record, Sign, Trainer
from rlconsole.trainers.layouts.base import JobFacts, Layout, Save, Saves
from rlconsole.trainers.layouts.publishable import LaunchFacts, PublishableLayout
from rlconsole.trainers.stalls import StallCheck, StallChecks, StalledJob

__all__ = [
    "AgeSettings",
    "DriverLog",
    "JobFacts",
    "LaunchFacts",
    "Layout",
    "Marker",
    "Parser",
    "PublishableLayout",
    "Record",
    "Save",
    "Saves",
    "Sign",
    "StallCheck",
    "StallChecks",
    "StalledJob",
    "Trainer",
    "folders",
]
