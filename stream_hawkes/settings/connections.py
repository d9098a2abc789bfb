from dataclasses import dataclass

from stream_hawkes.settings.field import Secret, setting


@dataclass(frozen=True, kw_only=True)
class ConnectionSettings:
    """Kafka and Redis"""

    kafka: str = setting("127.0.0.1:9092", str, "Bootstrap brokers, separated by commas.")
    redis: Secret = setting("redis://127.0.0.1:6379", Secret, "Redis URL.")
    name: str = setting(
        "stream-hawkes", str, "The deployment's name: the prefix of its topics, groups and keys."
    )
    events_topic: str | None = setting(
        None, str, "An existing topic of forwards and posts, in place of NAME.events."
    )

    def topic(self, role: str) -> str:
        """Roles: events, volumes, relay, forecasts, evaluations, alerts, rejected."""
        return (role == "events" and self.events_topic) or f"{self.name}.{role}"
