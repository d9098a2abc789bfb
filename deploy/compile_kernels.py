"""Fill Numba's cache at image build with the kernels that a worker compiles as it starts."""

from stream_hawkes.runtime.rules import load_rules
from stream_hawkes.runtime.starting_model import load_starting_model
from stream_hawkes.runtime.warm_up import warm_up
from stream_hawkes.settings import Settings

for model in ("adaptive", "sehp"):
    settings = Settings(model=model)
    warm_up(settings, load_starting_model(settings), load_rules(settings))
