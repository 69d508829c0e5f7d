"""denoise batch"""

import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter, say
from denoisecli.cli.options import DenoiseOptions, OutputOptions, QualityOption, ReferenceOption, ReportOption, grouped
from denoisecli.cli.presenter import Presenter, method
from denoisecli.errors import DenoiseError, describe
from denoisecli.images.formats import format_to_write
from denoisecli.outputs import protect
from denoisecli.report.results import Row, printable
from denoisecli.settings import Reading

if TYPE_CHECKING:
    from denoisecli.batch.plan import Job
    from denoisecli.pairing import References


def _score(row: Row, job: "Job", references: "References", reading: Reading) -> None:
    from denoisecli.assess import score_output

    try:
        row |= score_output(job.source, Path(row["output"]), references.find(job.name), reading)
    except DenoiseError as error:
        row["error"] = f"not scored: {describe(error)}"


def _previews(made: list[tuple["Job", Row]], reading: Reading) -> list:
    from denoisecli.report.preview import preview_files, spread

    previews = []
    for job, row in spread(made):
        with suppress(DenoiseError):  # the table still has its row
            previews.append(preview_files(job.name, job.source, Path(row["output"]), reading))
    return previews


@grouped
def batch(
    inputs: Annotated[list[str], Argument(metavar="DIR...", help="Folders, files or quoted globs.")],
    *,
    folder: Annotated[Path | None, Option("--output", "-o", metavar="OUTDIR", help="Default: DIR_denoised.")] = None,
    options: DenoiseOptions,
    format: Annotated[str | None, Option(metavar="EXT", help="Write this format, such as png or tif.")] = None,
    quality: QualityOption = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be done, and write nothing.")] = False,
    shard: Annotated[str | None, Option(metavar="K/N", help="Do only the Kth of N shares, counted from 1.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    reference: ReferenceOption = None,
    report: ReportOption = None,
    output: OutputOptions,
) -> int:
    """Denoise a folder tree. Run it again, and it picks up where it stopped.

    --device takes a list here, such as cuda:0,cuda:1.
    """
    from denoisecli.batch.cluster import run_on_cluster
    from denoisecli.batch.local import run_locally
    from denoisecli.batch.plan import in_shard, parse_shard, plan_batch
    from denoisecli.batch.work import Destination
    from denoisecli.pairing import References
    from denoisecli.pipeline import Pipeline

    began, extension = time.monotonic(), format and "." + format.lower().removeprefix(".")
    if extension:
        format_to_write(extension)
    share = parse_shard(shard or "1/1")
    pipelines = [Pipeline(replace(options, device=name).settings(quality)) for name in options.device.split(",")]
    pipeline, references = pipelines[0], References(reference) if reference else None
    plan = plan_batch(inputs, folder, extension)
    jobs, destination = [job for job in plan.jobs if in_shard(job, share)], Destination(plan.folder, output.overwrite)
    truths = references.paths if references else []
    if truths:
        protect(truths, (plan.folder / job.output_name for job in jobs))
    targets = (plan.folder / job.output_name for job in jobs)
    presenter = Presenter(output, report, [*truths, *(job.source for job in plan.jobs)], targets)
    presenter.check_sigma(pipeline)
    if plan.passed_over:
        presenter.say("passed over: " + ", ".join(f"{count} {kind}" for kind, count in plan.passed_over.most_common()))
    if dry_run:
        rows = [destination.work(job, pipeline, dry=True) for job in jobs]
        lines = (f"{row['status']:8} {row.get('error') or row['name'] + ' -> ' + row['output']}" for row in rows)
        return Presenter(replace(output, csv=None), None, []).present(rows, text="\n".join(map(printable, lines)))

    results = {
        job.name: destination.result(job, "skipped") for job in jobs if destination.is_current(job, pipeline, False)
    }
    destination.sweep_up(jobs)
    if todo := [job for job in jobs if job.name not in results]:
        destination.check_writable()
        running = (
            run_on_cluster(todo, destination, pipeline, scheduler)
            if scheduler
            else run_locally(todo, destination, pipelines)
        )
        with Meter("files", output.quiet) as meter, closing(running):
            meter.update(len(results), len(jobs))
            for row in running:
                results[row["name"]] = row
                presenter.tell({"name": row["name"], "notes": row.get("notes", [])})
                meter.update(len(results), len(jobs))
        destination.sweep_up(todo)
    made = [(job, results[job.name]) for job in jobs if results[job.name]["status"] != "failed"]
    for job, row in made if references else []:
        _score(row, job, references, pipeline.settings.reading)  # type: ignore[arg-type]
    rows = [results[job.name] for job in jobs]
    rows += [{"name": name, "status": "failed", "error": cause} for name, cause in plan.unreadable.items()]
    for row in rows:
        if "error" in row:
            say(f"error: {row['error']}")
    counts = Counter(row["status"] for row in rows)
    tally = ", ".join(f"{counts[status]} {status}" for status in ("done", "skipped", "failed"))
    presenter.say(f"{tally} -> {plan.folder} ({method(rows) or pipeline.model.name}, {time.monotonic() - began:.1f} s)")
    return presenter.present(rows, lambda: _previews(made, pipeline.settings.reading))
