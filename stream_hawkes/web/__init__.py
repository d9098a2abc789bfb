"""The dashboard, its JSON API, health and metrics."""
