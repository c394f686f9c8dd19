"""The commands that run jobs."""

from __future__ import annotations

import logging
import re
from functools import partial
from typing import Any, Sequence

import click

from mrjob_lelb._api.console import watch
from mrjob_lelb._cli.flags import QUIET, complete_file, offered, take
from mrjob_lelb._cli.help import SectionedCommand
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import Flag, flags_of
from mrjob_lelb._core.options import SHARED_FLAGS, Options
from mrjob_lelb._core.registry import BACKENDS, KINDS, load
from mrjob_lelb._core.spelling import suggestion
from mrjob_lelb._io.stdout import standard_output
from mrjob_lelb._user.tables.reading import TABLE_FLAGS

_ALIAS = "lelb"  # as in an LELBJob, `--lelb-limit` is ours whatever options the job has
_OUTPUT = click.Option(
    ["-o", "--output-dir", "output"], metavar="DIR", help="Write parts here, and not to stdout."
)


class _JobCommand(SectionedCommand):
    """Leaves the options that it does not know to mrjob, and passes on what follows `--`."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if any(param.name == "job" for param in self.params):
            self._leave_to_the_job(args)
        left = super().parse_args(ctx, args[:end])
        ctx.params["after_dashes"] = args[end + 1 :]
        return left

    def _leave_to_the_job(self, args: list[str]) -> None:
        """Where a job has an option of one of our names, the job's wins. Ours is then `--lelb-NAME`."""
        from mrjob_lelb._api.own_flags import own_flags

        of_job = own_flags(args)
        self.params = [param for param in self.params if not of_job.intersection(param.opts)]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            unknown = re.search(r"unrecognized arguments: (?:.* )??(--[\w-]+)", str(error))
            if not unknown:
                raise
            known = [name for param in self.get_params(ctx) for name in param.opts if _ALIAS not in name]
            raise UsageError(f"{error}{suggestion(unknown[1], known)}") from None


def kind_command(name: str) -> click.Command:
    kind = load(KINDS[name])
    own = flags_of(kind)

    def start(after_dashes: list[str], **values: Any) -> None:
        from mrjob_lelb._mrjob.deferred import import_mrjob_lightly

        import_mrjob_lightly()
        settings = take(values, own)
        _start(name, SHARED_FLAGS, values, inputs=after_dashes, settings=settings)

    params = [*offered(own), *_of_mrjob(kind.arguments), _OUTPUT, *offered(SHARED_FLAGS, _ALIAS)]
    return _JobCommand(name, callback=start, params=params, help=kind.__doc__, examples=kind.examples)


def apply_command() -> click.Command:
    kind = load(KINDS["apply"])
    own = flags_of(kind)

    def start(function: str, after_dashes: list[str], **values: Any) -> None:
        from mrjob_lelb._mrjob.deferred import import_mrjob_lightly

        import_mrjob_lightly()
        from mrjob_lelb._user.loading.finding import script_of_function

        settings = take(values, own)
        job = load(kind.definition).of(script_of_function(function))
        _start(job, SHARED_FLAGS, values, inputs=after_dashes, settings=settings)

    function = click.Argument(["function"], metavar="FILE.py:FUNCTION", shell_complete=complete_file)
    params = [function, *offered(own), *_of_mrjob(), _OUTPUT, *offered(SHARED_FLAGS, _ALIAS)]
    return _JobCommand("apply", callback=start, params=params, help=kind.__doc__, examples=kind.examples)


def run_command() -> click.Command:
    def start(job: str, after_dashes: list[str], **values: Any) -> None:
        _start(job, SHARED_FLAGS, values, job_args=after_dashes, of_table=TABLE_FLAGS)

    job = click.Argument(["job"], metavar="JOB.py[:CLASS]", shell_complete=complete_file)
    params = [job, *offered(TABLE_FLAGS, _ALIAS), *_of_mrjob(), _OUTPUT, *offered(SHARED_FLAGS, _ALIAS)]
    text = "Run an mrjob job, unchanged. Its own options follow --."
    examples = ["run job.py logs/", "run job.py hdfs:///logs -r hadoop -o counted -- --my-option 3"]
    return _JobCommand("run", callback=start, params=params, help=text, examples=examples)


def sample_command() -> click.Command:
    shared = [flag for flag in SHARED_FLAGS if "sample" in flag.also_for]
    of_kinds = {flag.long: flag for flag in TABLE_FLAGS}
    of_kinds.update((flag.long, flag) for path in KINDS.values() for flag in flags_of(load(path)))
    own = [flag for flag in of_kinds.values() if "sample" in flag.also_for]

    def start(job: str, counts: str, after_dashes: list[str], **values: Any) -> None:
        # Which job these belong to is known only now, so its own parser gets them.
        of_table = [] if job in KINDS else TABLE_FLAGS
        settings = take(values, [flag for flag in own if flag.name not in {each.name for each in of_table}])
        args = [arg for flag in own for arg in flag.as_args(settings.get(flag.name))]
        _start(job, shared, values, job_args=[*args, *after_dashes], of_table=of_table, counts=counts)

    params = [
        click.Argument(["job"], metavar="|".join([*KINDS, "JOB.py"])),
        click.Option(["-o", "counts"], required=True, metavar="COUNTS", help="The file to write."),
        *offered(own),
        *_of_mrjob(),
        *offered(shared, _ALIAS),
    ]
    text = "Count a job's keys by node in a sample, for `plan`."
    examples = ["sample sort logs/ -k 3 -o counts.tsv", "sample job.py logs/ -o counts.tsv"]
    return _JobCommand("sample", callback=start, params=params, help=text, examples=examples)


def _of_mrjob(arguments: str = "[INPUT]...") -> list[click.Parameter]:
    return [
        click.Argument(
            ["rest"], nargs=-1, type=click.UNPROCESSED, metavar=arguments, shell_complete=complete_file
        ),
        click.Option(
            ["-r", "--runner"],
            default="inline",
            is_flag=False,
            flag_value="",
            callback=_check_runner,
            metavar="|".join(BACKENDS),
            help="mrjob's runner. Its own options, such as --python-bin, work too.",
        ),
        click.Option(["-D", "--jobconf"], multiple=True, metavar="KEY=VALUE", help="A Hadoop setting."),
        click.Option(["-c", "--conf-path"], multiple=True, metavar="FILE", help="An mrjob.conf to read."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Show mrjob's and Hadoop's own log."),
        QUIET,
    ]


def _check_runner(context: click.Context, _: click.Parameter, runner: str) -> str:
    if runner not in BACKENDS:
        reverses = any("--reverse" in option.opts for option in context.command.params)
        hint = "; to sort in falling order, use --reverse" if reverses else ""
        hint = suggestion(runner, BACKENDS) or hint
        raise UsageError(f"-r names the runner: {', '.join(BACKENDS)}{hint}")
    return runner


def _start(
    job: str | type,
    shared: Sequence[Flag],
    values: dict[str, Any],
    inputs: Sequence[str] = (),
    job_args: Sequence[str] = (),
    of_table: Sequence[Flag] = (),
    **more: Any,
) -> None:
    """`values` is what click parsed, and `more` goes into the request."""
    from mrjob_lelb._api.launch import Request, launch

    plain = take(values, shared)
    ours = {**plain, **take(values, shared, _ALIAS)}
    options = Options(runner=values["runner"], output=values.get("output"), **ours)
    if values["verbose"]:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
    args = [
        *(f"--jobconf={setting}" for setting in values["jobconf"]),
        *(f"--conf-path={path}" for path in values["conf_path"]),
        *values["rest"],
        *job_args,
    ]
    typed = [flag.long for flag in shared if flag.name in plain]
    table = take(values, of_table)
    typed += [name for flag in of_table if flag.name in table for name in flag.spellings]
    more["table"] = {**table, **take(values, of_table, _ALIAS)}
    request = partial(Request, job, inputs, options, standard_output(), args, typed=typed, **more)
    watch(lambda caller: launch(request(caller=caller)), values["quiet"], is_command=True)
