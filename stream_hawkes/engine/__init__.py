"""(State, events) -> (state changes, outputs), with no I/O and no wall clock."""
