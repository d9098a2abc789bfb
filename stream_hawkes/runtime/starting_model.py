"""Starting models as JSON files."""

from stream_hawkes.models.adaptive import StartingModel
from stream_hawkes.settings import Settings


def load_starting_model(settings: Settings) -> StartingModel:
    return StartingModel()
