"""Which format and compression the result gets, and whether the tasks or the driver write it."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.compression import ONE_STREAM, SUFFIXES
from mrjob_lelb._io.writing.formats import ARROW_STREAMS, FILE_FORMATS, FileFormat
from mrjob_lelb._io.writing.rows import Layout, Rows
from mrjob_lelb._kind import Work

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
}
_MISLEADING_SUFFIXES = (
    *(".zip", ".7z", ".tar", ".tgz", ".lzo", ".zstd", ".br"),
    *(".xlsx", ".xls", ".orc", ".avro", ".arrow", ".feather"),
)
_IN_PARQUET = ("", "gzip", "zstd", "snappy", "lz4")

_COMPRESS = "mapreduce.output.fileoutputformat.compress"
_CODEC = f"{_COMPRESS}.codec"
_HADOOPS_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "ZStandardCodec": "zstd",
    "SnappyCodec": "snappy",
    "Lz4Codec": "lz4",
}


class Form(NamedTuple):
    """What the user asked the result to be. An empty name leaves it as the job makes it."""

    format: str
    compression: str

    @property
    def file_format(self) -> FileFormat:
        return FILE_FORMATS[self.format]


def asked_form(run: Run) -> Form:
    """From the flags, the suffix of `--output-file` and Hadoop's settings. Raises where they disagree."""
    options = run.options
    form = Form(options.output_format or "", options.output_compression or "")
    if options.output_file and options.output:
        raise UsageError("-o and --output-file contradict each other: give a directory or a file")
    if options.partition_by and not (options.output and all(options.partition_by)):
        raise UsageError("--partition-by needs a field, and a directory: -o DIR")
    if options.output_file:
        form = _with_suffixes(form, options.output_file)
    elif options.output and not form.compression:
        form = form._replace(compression=_asked_of_hadoop(run, form))
    _check_parquet(form)
    return form


def note_plain_steps(run: Run) -> None:
    """What is kept of an earlier step is also the next one's input, which compression would keep whole."""
    for step in run.steps[:-1]:
        if run.runner.kept_output(step) and _is_compressed(run, step) and not run.is_run_by_hadoop(step):
            run.note(step, f"{_COMPRESS} serves only the last step, so --step-output-dir has plain parts")


def result_output(run: Run, work: Work | None) -> Output:
    """How the result is written, but for its header. A step that runs as stock mrjob has no `work`."""
    options, form = run.options, asked_form(run)
    layout = work.layout if work else Layout()
    if work and not options.output_format and _keeps_its_text(work, form):
        form = form._replace(format="")
    elif layout.in_batches and not form.format and _keeps_own_format(run, layout):
        form = form._replace(format=layout.file_format)
        _check_parquet(form)
    elif layout.in_batches and not (form.format or options.output_file or run.backend.caller.is_command):
        form = form._replace(
            format=ARROW_STREAMS
        )  # the caller may ask for the values, and not only print them
    elif options.partition_by and not form.format:
        rows = Output(rows=layout.rows, settings=layout.settings).load_rows()
        form = form._replace(format="jsonl" if run.kind.output_reader() else rows.standalone_format)
    if not (options.output or options.output_file or not form.file_format.is_text):
        form = form._replace(compression="")  # it would be undone on the way to stdout
    return Output(
        format=form.format, compression=form.compression, rows=layout.rows, settings=layout.settings
    )


def with_header(run: Run, output: Output, rows: Rows, work: Work | None) -> Output:
    """Parts that will be put end to end have one header. In a directory, a format gives each its own."""
    if output.format in ("", ARROW_STREAMS):
        return output._replace(header=escape(work.header) if work else "")
    if run.options.partition_by and not _lacks_columns(rows, work):
        from mrjob_lelb._driver.output.partitions import partitioned

        return partitioned(output, rows, run.options.partition_by)
    header = escape(output.file_format.header(rows.names or ())) if rows.named else ""
    return output._replace(every_header=header) if run.options.output else output._replace(header=header)


def _lacks_columns(rows: Rows, work: Work | None) -> bool:
    """Whether the result is empty, and only its rows or a header could have named any."""
    if rows.joins_surveys:
        return rows.names is not None and not rows.surveyed()
    sources = work.sources if work else ()
    has_no_input = all(each.size <= each.skip and not each.streamed for each in sources)
    return rows.lacks_columns or (has_no_input and not rows.named)


def task_output(run: Run, work: Work, limit: Limit | None, ordered: bool) -> Output:
    """How the tasks write: the result itself where they can, and else their pieces for the driver."""
    if limit is None or is_left_to_the_driver(run, work, limit, ordered):
        return for_the_driver(work.layout)._replace(ordered=ordered)
    output = result_output(run, work)
    if (
        output.needs_pyarrow
        and not run.options.requirements
        and (run.on_cluster or run.runner.option("python_bin"))
    ):
        run.backend.caller.warn(
            f"to write {output.needs_pyarrow}, the Python on every worker needs pyarrow; see --requirements"
        )
    return with_header(run, output, output.load_rows(), work)._replace(ordered=ordered)


def is_left_to_the_driver(run: Run, work: Work, limit: Limit, ordered: bool) -> bool:
    output = result_output(run, work)
    if (
        limit.cuts
        or work.has_late_columns
        or (work.merges and ordered)
        or (run.options.output_file and output.compression in ONE_STREAM)
    ):
        return True
    # Without -o, the lines of a job's own files join its rows, and all are converted together.
    if output.format and run.kind.output_reader() and (jobs_own_reader(run, work) or not run.options.output):
        return True
    return output.file_format.needs_survey(output.load_rows())


def jobs_own_reader(run: Run, work: Work | None) -> Callable[[bytes], tuple[Any, Any]] | None:
    """What reads the result's lines, where no task can: only the driver has the job's instance at hand."""
    return None if work and work.layout != Layout() else run.kind.output_reader()


def is_one_file(run: Run, output: Output) -> bool:
    """Only text can be printed part after part."""
    return bool(run.options.output_file or not (output.file_format.is_text or run.options.output))


def for_the_driver(layout: Layout) -> Output:
    """Parts that hold a kind's pieces as they are."""
    return (
        Output(format=ARROW_STREAMS, rows=layout.rows, settings=layout.settings)
        if layout.in_batches
        else Output()
    )


def _keeps_own_format(run: Run, layout: Layout) -> bool:
    """A file whose name tells no format gets text."""
    return bool(run.options.output or (run.options.output_file and FILE_FORMATS[layout.file_format].is_text))


def _keeps_its_text(work: Work, form: Form) -> bool:
    """`sort a.csv --output-file b.csv` reads no quotes, so adding some would spoil the rows."""
    if not form.file_format.has_header:
        return False
    has_fields = work.layout.rows != Layout().rows
    named_alike = all(
        _form_of(source.name).format == form.format or (source.name == "standard input" and not has_fields)
        for source in work.sources
    )
    return named_alike and work.layout.verbatim


def _form_of(path: str) -> Form:
    path = path.lower()
    compression = next((name for name, suffix in SUFFIXES.items() if path.endswith(suffix)), "")
    stem = path.removesuffix(SUFFIXES.get(compression, ""))
    return Form(_FORMAT_OF_SUFFIX.get("." + stem.rpartition(".")[2], "") if "." in stem else "", compression)


def _with_suffixes(flags: Form, path: str) -> Form:
    named = _form_of(path)
    if path.lower().removesuffix(SUFFIXES.get(named.compression, "")).endswith(_MISLEADING_SUFFIXES):
        raise UsageError(f"{path}: that format cannot be written; use .csv, .tsv, .jsonl or .parquet")
    if flags.format and named.format not in ("", flags.format):
        raise UsageError(f"{path}: its suffix contradicts --output-format {flags.format}")
    format = flags.format or named.format
    if not FILE_FORMATS[format].is_text:
        if named.compression:
            raise UsageError(f"{path}: Parquet compresses inside the file; use --output-compression")
        return Form(format, flags.compression)
    if flags.compression not in ("", named.compression):
        raise UsageError(
            f"{path}: under --output-compression {flags.compression}, "
            f"the name must end in {SUFFIXES[flags.compression]}"
        )
    return Form(format, named.compression)


def _is_compressed(run: Run, step: int) -> bool:
    return run.backend.setting(step, _COMPRESS).strip().lower() == "true"


def _asked_of_hadoop(run: Run, form: Form) -> str:
    last = run.steps[-1]
    if not _is_compressed(run, last):
        return ""
    is_rewritten = form.format or run.options.limit is not None or run.options.offset
    if run.is_run_by_hadoop(last) and not is_rewritten:
        return ""  # Hadoop writes these parts itself, with any codec that it has
    codec = run.backend.setting(last, _CODEC).strip() or "DefaultCodec"
    compression = _HADOOPS_CODECS.get(codec.removeprefix("org.apache.hadoop.io.compress."))
    if compression is None:
        raise UsageError(
            f"{_CODEC}={codec}: that codec cannot be written; use one of {', '.join(_HADOOPS_CODECS)}"
        )
    return "gzip" if not form.file_format.is_text and compression == "deflate" else compression


def _check_parquet(form: Form) -> None:
    if not form.file_format.is_text and form.compression not in _IN_PARQUET:
        raise UsageError(f"Parquet has no {form.compression}; use --output-compression gzip or zstd")
