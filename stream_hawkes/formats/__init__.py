"""Platform messages and files, turned into events."""
