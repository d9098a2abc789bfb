"""`stream-hawkes train`."""

import click


@click.command()
def train() -> None:
    """Make a starting model from your own history."""
    raise click.ClickException("Not built yet.")
