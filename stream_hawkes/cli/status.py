import json
from datetime import UTC, datetime
from typing import Any

import click

from stream_hawkes.cli.options import with_settings
from stream_hawkes.settings import Settings
from stream_hawkes.settings.connections import ConnectionSettings

_MEANINGS = {
    "starting": "no worker has claimed a partition",
    "unattended": "a partition has no live worker",
    "behind": "the workers have a backlog",
    "waiting": "the workers are up, and no event has come yet",
    "silent": "the workers are up, and the input has stopped",
    "live": "the workers are keeping up",
}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--check", is_flag=True, help="Exit with 1 unless the state is live.")
@with_settings(ConnectionSettings)
def status(settings: Settings, as_json: bool, check: bool) -> None:
    """Show a deployment's workers, lag and accuracy."""
    import asyncio

    from stream_hawkes.runtime.status import deployment_status

    report = asyncio.run(deployment_status(settings))
    click.echo(json.dumps(report) if as_json else "\n".join(_lines(report)))
    if check and report["state"] != "live":
        raise SystemExit(1)


def _lines(report: dict[str, Any]) -> list[str]:
    partitions = [
        {
            "partition": row["partition"],
            "worker": (row["worker"] or "none") + _gone(row),
            "events": f"{row['events']:,}",
            "live posts": f"{row['live_posts']:,}",
            "backlog": f"{row['lag_messages']:,}",
            "lag": f"{row['lag_s']:,.1f} s" if row["attended"] else "-",
            "event time (UTC)": _moment(row["clock"]),
        }
        for row in report["partitions"]
    ]
    accuracy = [
        {
            "forecast at": f"{row['age_h']:g} h",
            "finished posts": f"{row['finished']:,}",
            "MAPE": f"{row['published_mape']:.3f}",
            "SEHP's": f"{row['sehp_mape']:.3f}",
            "no growth's": f"{row['no_growth_mape']:.3f}",
            "within 20%": f"{row['published_accuracy']:.0%}",
            "in 80% interval": f"{row['coverage']:.0%}",
        }
        for row in report["accuracy"]["ages"]
    ]
    return [
        f"{report['name']} is {report['state']}: {_MEANINGS.get(report['state'], '')}.",
        f"{report['events']:,} events, {report['live_posts']:,} live posts, "
        f"{report['lag_messages']:,} messages to go.",
        "",
        *_table(partitions),
        "",
        *(_table(accuracy) if accuracy else ["No forecast of a post has been scored yet."]),
        *_series_accuracy(report["accuracy"]["series"]),
    ]


def _series_accuracy(score: dict[str, float] | None) -> list[str]:
    if not score:
        return []
    return [
        "",
        f"Series forecasts are off by {score['published_error']:.0%} of the volume, against "
        f"{score['repeat_error']:.0%} for repeating the past; {score['coverage']:.0%} of bins are "
        "in the 80% interval.",
    ]


def _gone(row: dict[str, Any]) -> str:
    return " (gone)" if row["worker"] and not row["attended"] else ""


def _moment(time: float | None) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}" if time else "-"


def _table(rows: list[dict[str, Any]]) -> list[str]:
    """Never cut or wrapped, so that it can be piped."""
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)) for line in cells]
