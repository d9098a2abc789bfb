"""Fill Numba's cache at image build, by running a small stream the way that a worker does."""

import numpy as np

from stream_hawkes.formats.decode import Decoder
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings

settings = Settings(partitions=2)
decoder, engine = Decoder(settings), LocalEngine(settings, tracked=True)
for events in firehose(hours=72, posts_per_hour=200, series=1, bin_s=3600):
    messages = encode_native(events)
    decoded = decoder.decode(messages, "build", np.arange(len(messages)), events.time)
    engine.process(decoded.events)
    for state in engine.states:
        state.take_changes()
