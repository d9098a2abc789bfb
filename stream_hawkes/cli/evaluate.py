"""`stream-hawkes evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hawkes.cli.options import Duration, with_settings
from stream_hawkes.cli.output_files import OutputFile, beside, refuse_to_overwrite
from stream_hawkes.cli.progress import progress
from stream_hawkes.errors import InputError
from stream_hawkes.settings import ENGINE_SECTIONS, Settings
from stream_hawkes.settings.input import InputSettings

if TYPE_CHECKING:
    from stream_hawkes.analysis.evaluate_posts import PostEvaluation
    from stream_hawkes.analysis.post_scores import ScoredPosts


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--observe",
    type=Duration(),
    help="How much of each post or series the forecast sees.  [default: 6h for posts]",
)
@click.option(
    "--all-posts", is_flag=True, help="Score every post with a forecast, not just the paper's."
)
@click.option("--complete-only", is_flag=True, help="Leave out posts whose history may have gaps.")
@click.option("--report", type=OutputFile(), help="Write one self-contained HTML page.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON Lines.")
@with_settings(InputSettings, *ENGINE_SECTIONS)
def evaluate(
    files: tuple[str, ...],
    observe: float | None,
    all_posts: bool,
    complete_only: bool,
    report: Path | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Score forecasts and baselines on the history in FILES.

    Each forecast sees only its own past. "-" is standard input.
    """
    from stream_hawkes.analysis.evaluate_posts import evaluate_posts
    from stream_hawkes.events import VOLUME
    from stream_hawkes.formats.files import rereadable
    from stream_hawkes.formats.tally import Tally

    refuse_to_overwrite(files, report)
    with ExitStack() as copies:
        paths, tally = [rereadable(file, copies) for file in files], Tally()
        with progress("Evaluating") as advance:
            evaluation = evaluate_posts(
                paths,
                settings,
                observe,
                all_posts=all_posts,
                complete_only=complete_only,
                advance=advance,
                tally=tally,
            )
        volume_rows = tally.kinds[VOLUME]
        if volume_rows < tally.read and (tally.skipped or tally.rejected):
            click.echo(tally.summary(), err=True)
        if evaluation.posts:
            _show(evaluation, evaluation.posts, report, as_json)
            report = report and beside(report, "volumes")
        elif not volume_rows:
            raise InputError(evaluation.describe())
        elif volume_rows < tally.read:
            click.echo(evaluation.describe(), err=True)
        if volume_rows:
            from stream_hawkes.analysis import evaluate_volumes

            evaluate_volumes.run(paths, settings, observe, report, as_json)


def _show(
    evaluation: "PostEvaluation", posts: "ScoredPosts", report: Path | None, as_json: bool
) -> None:
    from stream_hawkes.analysis.post_scores import band_table, model_table

    scores = posts.scores()
    click.echo(evaluation.describe(), err=as_json)
    click.echo(evaluation.describe_start(), err=as_json)
    if as_json:
        started_from = str(evaluation.settings.starting_model or "shipped")
        for score in scores:
            if score.band == "all" or evaluation.all_posts:
                line = {"type": "post_score", "observe_h": evaluation.observe_h, **score._asdict()}
                click.echo(json.dumps(line | {"starting_model": started_from}))
    else:
        click.echo(f"\n{model_table(scores)}")
        if evaluation.all_posts:
            click.echo(f"\nMAPE by size\n{band_table(scores)}")
    if report:
        from stream_hawkes.analysis.report_posts import write_report

        write_report(report, evaluation, posts)
        click.echo(f"Wrote {report}.", err=True)
