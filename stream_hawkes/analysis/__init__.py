"""Questions asked of a whole file: forecast it, evaluate on it, train on it."""
