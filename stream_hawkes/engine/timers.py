"""A binary heap of due times. Entry 0 is not a timer: its `slot` holds the heap's size.

Equal times are ordered by the post's hash, so the order depends on nothing but the posts.
"""

import numpy as np

from stream_hawkes.jit import int64, kernel

TIMER = np.dtype([("due", "f8"), ("tie", "u4"), ("slot", "i4")])


def heap_of(due: np.ndarray, ties: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A heap with one timer for each of `slots`."""
    order = np.lexsort((ties, due))
    heap = np.zeros(len(due) + 1024, TIMER)
    heap[0]["slot"] = len(due)
    timers = heap[1 : len(due) + 1]
    timers["due"], timers["tie"], timers["slot"] = due[order], ties[order], slots[order]
    return heap


@kernel(lean=True)
def has_room(heap: np.ndarray) -> bool:
    return heap[0].slot + 4 < len(heap)


@kernel(inner=True)
def next_due(heap: np.ndarray) -> float:
    return heap[1].due if heap[0].slot else np.inf


@kernel(inner=True)
def push(heap: np.ndarray, due: float, tie: int, slot: int) -> None:
    heap[0].slot += 1
    at = int64(heap[0].slot)
    while at > 1 and (due, tie) < (heap[at // 2].due, heap[at // 2].tie):
        heap[at] = heap[at // 2]
        at //= 2
    heap[at].due, heap[at].tie, heap[at].slot = due, tie, slot


@kernel(inner=True)
def pop(heap: np.ndarray) -> int:
    """Remove the earliest timer and return its slot."""
    slot, last = int64(heap[1].slot), int64(heap[0].slot)
    heap[0].slot -= 1
    at = 1
    while 2 * at < last:
        child = 2 * at
        right = heap[child + 1]
        if child + 1 < last and (right.due, right.tie) < (heap[child].due, heap[child].tie):
            child += 1
        if (heap[last].due, heap[last].tie) <= (heap[child].due, heap[child].tie):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[last]
    return slot
