"""What drives the engine: files, a live feed in one process, or Kafka."""
