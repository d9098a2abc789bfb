"""Where partition state lives: in memory or in Redis."""
