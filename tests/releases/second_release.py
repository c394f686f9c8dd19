"""What tests/data/released-2 holds, and how the second release (619d465) was made to write it.

In that directory, with that release's Python: `python ../../releases/second_release.py`
"""

import inspect
import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from shlex import split

TABLE = "flights.csv --csv --header"
AGGREGATES = "-a count -a mean:dep_delay -a median:distance -a distinct:dest"

#: Each wrote the directory or the file of its name.
OUTPUTS = {
    "plain": f"sort {TABLE} --reducers 3 -o",
    "csv": f"sort {TABLE} --reducers 3 --output-format csv --output-compression bzip2 -o",
    "jsonl": f"sort {TABLE} --reducers 2 --output-format jsonl --output-compression gzip -o",
    "parquet": f"sort {TABLE} --reducers 2 --output-format parquet -o",
    "one.parquet": f"sort {TABLE} --reducers 2 --output-file",
    "one.csv.zst": f"sort {TABLE} --reducers 2 --output-file",
    # Both begin with the empty block of a map that had no row.
    "joined.snappy": "join late.csv late.csv -t , -k 1 --how semi --null x --maps 4 --output-file",
    "joined.lz4": "join late.csv late.csv -t , -k 1 --how semi --null x --maps 4 --output-file",
    "skipped": "sort torn.jsonl -k a --max-bad-records 1 -o",
}

#: Each has its counts, its plan, its report and what it printed. The flags after `|` are not for `sample`.
RUNS = {
    "wordcount": "wordcount flights.csv --lower --pattern [a-z]+",
    "lines": "sort flights.csv",
    "sort-csv": f"sort {TABLE} -k dep_delay:nr -k carrier",
    "sort-dates": f"sort {TABLE} -k time_hour:d --unique",
    "sort-jsonl": "sort typed.jsonl -k dep_delay:n -k dest",
    "sort-parquet": "sort typed.parquet -k distance -k time_hour:r",
    "group-csv": f"group {TABLE} -k origin {AGGREGATES}",
    "group-jsonl": f"group typed.jsonl -k carrier -k origin {AGGREGATES}",
    "group-parquet": f"group typed.parquet -k distance {AGGREGATES}",
    "join-csv": f"join {TABLE} airlines.csv -k carrier | --how left",
    "join-hot": "join origins.csv origins.csv --csv --header -k origin",
    "join-parquet": "join typed.parquet typed.parquet -k distance -k time_hour",
    "user": "run miles.py flights.csv",
}
TASKS = "--nodes 2 --reducers 4"
PAIRS = [(key, None) for number in range(200) for key in (number, f"k{number % 7}", (number % 3, "a"))]


def arguments(name):
    return split(RUNS[name].replace("|", ""))


def surface():
    """Every public callable's parameters, and every command's flags."""
    import click
    from mrjob.job import MRJob

    import mrjob_lelb
    from mrjob_lelb._cli import __dict__ as cli

    callables = {f"mrjob_lelb:{name}": getattr(mrjob_lelb, name) for name in mrjob_lelb.__all__}
    for name in (
        "spark",
        *(f"jobs.{job}" for job in ("group", "join", "mergesort", "sampling", "wordcount")),
    ):
        module = import_module(f"mrjob_lelb.{name}")
        callables |= {f"{module.__name__}:{member}": getattr(module, member) for member in module.__all__}
    for name, value in list(callables.items()):
        for member, method in inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ():
            if member[0] != "_" and not hasattr(MRJob, member) and not hasattr(Exception, member):
                callables[f"{name}.{member}"] = method
    found = {name: _parameters(value) for name, value in callables.items()}
    found["LELBJob"] = sorted(mrjob_lelb.LELBJob([]).arg_parser._option_string_actions)
    (commands,) = (value for value in cli.values() if isinstance(value, click.Group))
    context = click.Context(commands)
    for name in commands.list_commands(context):
        parameters = commands.get_command(context, name).params
        found[name] = [flag for parameter in parameters for flag in parameter.opts if flag[0] == "-"]
    return found


def _parameters(value):
    """Those that can be given by position carry their place."""
    if inspect.isclass(value) and issubclass(value, Exception):
        return []
    return [
        each.name if each.kind is each.KEYWORD_ONLY else f"{place}:{each.name}"
        for place, each in enumerate(inspect.signature(value).parameters.values())
        if each.name[0] != "_"
    ]


def _lelb(*args):
    return subprocess.run(
        [sys.executable, "-m", "mrjob_lelb", *args, "-q"], stdout=subprocess.PIPE, check=True
    ).stdout


def _store():
    from pyspark import SparkContext

    from mrjob_lelb.spark import partitioner

    Path("surface.json").write_text(json.dumps(surface()) + "\n")
    for name, command in OUTPUTS.items():
        _lelb(*split(command), f"outputs/{name}")
    Path("runs").mkdir()
    for name, command in RUNS.items():
        kept = f"--save-plan runs/{name}.plan.json --report runs/{name}.report.json"
        Path(f"runs/{name}.out").write_bytes(_lelb(*arguments(name), *split(f"{TASKS} {kept}")))
        sampled = command.partition("|")[0].removeprefix("run ")
        _lelb("sample", *split(f"{sampled} {TASKS} -o runs/{name}.counts"))
    shutil.make_archive("runs", "xztar", base_dir="runs")
    shutil.rmtree("runs")
    with SparkContext("local[1]") as spark:
        planned = partitioner(spark.parallelize(PAIRS, 2), 4)
    planned.save("pyspark.plan.json")
    Path("pyspark.out").write_text("".join(str(planned(key)) for key, _ in PAIRS) + "\n")


if __name__ == "__main__":
    _store()
