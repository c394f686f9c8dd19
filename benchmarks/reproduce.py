"""The paper's experiment on Hadoop 0.20.2, and an ablation. Each point is one run."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import inputs
from benchmarks.backends.cluster import LELB, WORKERS, Cluster, running
from benchmarks.backends.cluster_jobs import javas, ours, race, stored_lines, stored_words
from benchmarks.backends.on_cluster import REDIS
from benchmarks.measuring import chosen, row, table, timed

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SIZES = (1, 5, 10)  # times 31 MB of words, or 30 MB of lines
MAP_COUNTS = (3, 6, 12)
PEERS = {"wordcount": "wordcount", "sort": "terasort"}
ABLATION_LINKS = "20mbit"


def stored(cluster: Cluster, job: str, size: int) -> tuple[str, int]:
    """The input's URI and its megabytes."""
    return (
        (stored_words(cluster, size), 31 * size)
        if job == "wordcount"
        else (stored_lines(cluster, 30 * size), 30 * size)
    )


def paper() -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    table("job", "MB", "maps", "ours", "Hadoop's own", "time saved")
    with running("0.20.2") as cluster:
        for (job, peer), (by_size, by_maps) in zip(PEERS.items(), figure.subplots(2, 2)):
            seconds = {}
            for size in SIZES:
                source, megabytes = stored(cluster, job, size)
                for maps in MAP_COUNTS if size == SIZES[1] else MAP_COUNTS[:1]:
                    split = megabytes * 1_000_000 // maps
                    splitting = (
                        f"mapred.map.tasks={maps}",
                        f"mapred.min.split.size={split}",
                        f"mapred.max.split.size={split}",
                    )
                    jobs = {
                        "mrjob-lelb": ours(cluster, job, source, "--maps", maps),
                        "Hadoop": javas(cluster, peer, source, *splitting),
                    }
                    runs = race(jobs, ordered=job == "sort", rounds=1)
                    own, theirs = seconds[megabytes, maps] = [each[0].seconds for each in runs.values()]
                    row(job, megabytes, maps, f"{own:.1f} s", f"{theirs:.1f} s", f"{1 - own / theirs:.0%}")
            middle = sorted({megabytes for megabytes, _ in seconds})[1]
            for axes, points, label in (
                (
                    by_size,
                    {mb: pair for (mb, maps), pair in seconds.items() if maps == MAP_COUNTS[0]},
                    "MB, with 3 maps",
                ),
                (
                    by_maps,
                    {maps: pair for (mb, maps), pair in seconds.items() if mb == middle},
                    f"maps, on {middle} MB",
                ),
            ):
                axes.plot(
                    list(points), list(points.values()), marker="o", label=["mrjob-lelb", f"Hadoop's {peer}"]
                )
                axes.set(title=job, xlabel=label, ylabel="seconds", ylim=(0, None), xticks=list(points))
                axes.legend(loc="lower right")
    figure.savefig(IMAGES / "paper.png", dpi=90)


def ablation() -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    table("job", "with", "time", "MB shuffled between nodes", "heaviest reducer over the mean")
    with running("0.20.2") as cluster, cluster.redis(*WORKERS):
        for job, axes in zip(PEERS, figure.subplots(1, 2, sharey=True)):
            source, megabytes = stored(cluster, job, SIZES[1])
            # Sampled as one node, a plan has balance and no locality.
            files = (
                [inputs.words(SIZES[1])]
                if job == "wordcount"
                else inputs.random_lines(megabytes, clustered=True)
            )
            counts, plan = inputs.DATA / "counts.tsv", inputs.DATA / "plan.json"
            timed([LELB, "sample", job, *files, "-o", counts])
            timed([LELB, "plan", counts, "-o", plan, "--reducers", 3, "--combine", "never"])
            stages = {
                "packed blocks, `hash`": ("--algorithm", "hash", "--combine", "never"),
                "+ balance": ("--plan", plan, "--combine", "never"),
                "+ locality": ("--combine", "never"),
                "+ local reduce": (),
                "+ overlap, in Redis": ("--shuffle", REDIS),
            }
            jobs = {name: ours(cluster, job, source, *args) for name, args in stages.items()}
            runs = race(jobs, ordered=job == "sort", rate=ABLATION_LINKS, rounds=1)
            for name, (run,) in runs.items():
                report = jobs[name].reports[0]
                loads = [reducer["records"] for reducer in report["reducers"]]
                heaviest = max(loads) * len(loads) / sum(loads)
                row(
                    job,
                    name,
                    f"{run.seconds:.1f} s",
                    f"{report['remote_bytes'] / 1e6:.0f}",
                    f"{heaviest:.2f}",
                )
            axes.barh([name.replace("`", "") for name in runs], [run.seconds for (run,) in runs.values()])
            axes.set(title=f"{job} of {megabytes} MB", xlabel="seconds", ylim=(len(runs) - 0.5, -0.5))
    figure.savefig(IMAGES / "ablation.png", dpi=90)


if __name__ == "__main__":
    chosen({"paper": paper, "ablation": ablation})
