"""Tags become series: every partition counts its own mentions, and one owner per tag sums them.

Bins are numbered from the epoch. A count is *due* with its own bin, or, if its rows came late,
with the first bin that was still open then. Owners apply counts in order of that number, so
neither batch boundaries nor the order in which partitions report can change a result.
"""

from stream_hawkes.engine.tags_counter import TagCounter
from stream_hawkes.engine.tags_sums import TagSums

__all__ = ["TagCounter", "TagSums"]
