"""docs/configuration.md, from the settings' declarations."""

from dataclasses import Field, fields
from typing import Any

from stream_hawkes.settings import Settings, flag_of

_OPENING = """\
<!-- Generated from stream_hawkes/settings/ by `python -m tools.generate_docs`. -->
# Configuration

Each setting has three spellings. A flag wins over the environment, and the environment over the
file.

| Where | Example |
|---|---|
| Flag | `--min-forwards 20` |
| Environment | `STREAM_HAWKES_MIN_FORWARDS=20` |
| The TOML file named by `--config` or `STREAM_HAWKES_CONFIG` | `min_forwards = 20` |

```toml
name = "newsroom"
kafka = "kafka-1:9092,kafka-2:9092"
refit_ages = ["30m", "1h", "3h"]
min_forwards = 20
```

- Durations need a unit: `90s`, `15m`, `6h`, `30d` or `2w`.
- A list takes commas, a repeated flag or a TOML array.
- An unknown key in the file is an error. An empty variable counts as unset.
- One file can serve every command. `stream-hawkes COMMAND --help` lists the flags that apply.
- In Python, `Settings.load(config, **flags)` reads all three.

[Deployment](deployment.md#secured-servers) has examples for TLS, SASL and Redis Cluster.
"""


def configuration_page() -> str:
    lines = [_OPENING]
    for section in Settings.__bases__:
        lines += [f"## {section.__doc__}", "", "| Setting | Default | Meaning |", "|---|---|---|"]
        lines += [*map(_row, fields(section)), ""]
    return "\n".join(lines)


def _row(field: Field[Any]) -> str:
    default = f"`{field.metadata['default']}`" if field.metadata["default"] else ""
    meaning = field.metadata["help"].replace("|", r"\|") + " A list." * field.metadata["many"]
    return f"| `{flag_of(field.name)}` | {default} | {meaning} |"
