"""From S3 to S3 through S3A, on Hadoop 3.4.2 and on Spark. The server is MinIO, on the master."""

import json
import sys

import pytest

from benchmarks.backends.cluster import S3_ADDRESS
from benchmarks.backends.spark_cluster import MASTER, spark_on
from benchmarks.io.s3_server import variables_for
from tests.jobs import longest
from tests.spark.session import Session
from tests.support import FLIGHTS, JOBS, LELB, WORDNET, gnu_sort, stock_rows

pytestmark = pytest.mark.cluster

JOB = JOBS / "frequencies.py"
PLANNED = {"algorithm": "refined", "maps": 2, "reducers": 2}
FLAGS = [f"--{name}={value}" for name, value in PLANNED.items()]
APPLY = [LELB, "apply", f"{longest.__file__}:longest", "s3://data/flights.csv", "--csv", "--header"]
APPLY += ["-k", "origin", "--python-bin", sys.executable, *FLAGS]
# pyarrow's own client, which must run on the master to reach the server.
CLIENT = """
import json, os, sys
from pyarrow import fs
s3 = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])
if sys.argv[2:]:
    fs.copy_files(sys.argv[2], sys.argv[1], destination_filesystem=s3)
else:
    found = s3.get_file_info(fs.FileSelector(sys.argv[1], recursive=True, allow_not_found=True))
    objects = {each.path: s3.open_input_file(each.path).read().hex() for each in found if each.is_file}
    print(json.dumps({path[len(sys.argv[1]) + 1 :]: objects[path] for path in sorted(objects)}))
"""


class Bucket:
    def __init__(self, cluster):
        self.variables = variables_for(S3_ADDRESS)
        self.as_client = ["env", *(f"{name}={value}" for name, value in self.variables.items())]
        self._cluster = cluster

    def put(self, key, file):
        self._cluster.run(*self.as_client, sys.executable, "-c", CLIENT, f"data/{key}", file)

    def objects(self, directory):
        printed = self._cluster.run(*self.as_client, sys.executable, "-c", CLIENT, f"data/{directory}").stdout
        return {name: bytes.fromhex(content) for name, content in json.loads(printed).items()}

    def output(self, directory):
        """The rows of the only thing in `directory`, which is a whole output."""
        objects = self.objects(directory)
        assert [name for name in objects if not name.startswith("out/part-")] == ["out/_SUCCESS"]
        return b"".join(objects.values())


@pytest.fixture(scope="module")
def hadoop(clusters):
    return clusters.get("3.4.2")


@pytest.fixture(scope="module")
def bucket(hadoop):
    hadoop.start_s3()
    bucket = Bucket(hadoop)
    bucket.put("words", WORDNET)
    bucket.put("flights.csv", FLIGHTS)
    return bucket


def test_apply_on_hadoop_with_keys_that_no_page_shows(hadoop, bucket):
    """The bucket's own keys outrank the cluster's, which are made wrong here."""
    settings = [
        f"-Dfs.s3a.bucket.data.access.key={bucket.variables['AWS_ACCESS_KEY_ID']}",
        f"-Dfs.s3a.bucket.data.secret.key={bucket.variables['AWS_SECRET_ACCESS_KEY']}",
        "--hadoop-args=-D fs.s3a.secret.key=wrong",
    ]
    said = hadoop.run(*APPLY, "-o", "s3a://data/applied/out", "-r", "hadoop", *settings, "-v").stderr
    assert longest.rows_in(bucket.output("applied")) == longest.expected(FLIGHTS)
    stored = hadoop.run("hadoop", "fs", "-cat", "/tmp/hadoop-yarn/staging/history/*/*/*_conf.xml").stdout
    pages = [page for page in stored.split(b"</configuration>") if b"s3a://data/applied" in page]
    assert pages and b"sesame" not in b"".join([*pages, said])


@pytest.mark.stress
def test_a_sort_on_hadoop(hadoop, bucket):
    hadoop.run(LELB, "sort", "s3://data/words", "-o", "s3a://data/sorted/out", "-r", "hadoop", *FLAGS)
    assert bucket.output("sorted") == gnu_sort(WORDNET)


@pytest.mark.stress
def test_a_users_job_on_hadoop_with_all_its_files_there(hadoop, bucket):
    kept = (
        "--checkpoint",
        "s3://data/kept",
        "--shuffle",
        "s3://data/store",
        "--hadoop-tmp-dir",
        "s3://data/tmp",
    )
    args = (LELB, "run", JOB, "s3a://data/words", "-o", "s3://data/counted/out", "-r", "hadoop", *kept)
    hadoop.run(*args)
    assert b"came from the checkpoint" in hadoop.run(*args, "--overwrite").stderr
    assert sorted(bucket.output("counted").splitlines()) == stock_rows(JOB, WORDNET)
    assert bucket.objects("store") == bucket.objects("tmp") == {}


@pytest.mark.stress
def test_a_dry_run_shows_no_secret_and_keeps_the_compiler_for_s3(hadoop, bucket):
    dry = ("-r", "hadoop", "--dry-run", "-Dmy.password=sesame")
    on_s3, on_hdfs = (hadoop.run(LELB, "sort", path, *dry).stdout for path in ("s3://data/words", WORDNET))
    assert b"TieredStopAtLevel" in on_hdfs and b"TieredStopAtLevel" not in on_s3
    assert b"my.password=***" in on_s3


@pytest.mark.stress
def test_what_is_wrong_gets_one_line_on_hadoop(hadoop, bucket):
    for cause, args in {
        b"no such bucket": ["s3://none/words"],
        b"access is denied": ["s3://data/words", "-Dfs.s3a.secret.key=wrong"],
    }.items():
        said = hadoop.run(LELB, "sort", *args, "-r", "hadoop", "-q", check=False).stderr
        assert cause in said and said.count(b"\n") == 1


def test_a_users_job_and_a_sort_on_spark(hadoop, bucket, tmp_path):
    with spark_on(hadoop, quick=True) as spark:
        settings = ["--spark-master", MASTER, "--spark-tmp-dir", "s3://data/spark-tmp", "-Dspark.cores.max=2"]
        session = Session(tmp_path, settings, spark.command())
        try:
            options = {**PLANNED, "output": "s3://data/on-spark/out", "overwrite": True}
            session.run("run", JOB, "s3a://data/words", options=options)
            assert sorted(bucket.output("on-spark").splitlines()) == stock_rows(JOB, WORDNET)
            session.run("sort", "s3://data/words", options={**options, "shuffle": "s3://data/store"})
            assert bucket.output("on-spark") == gnu_sort(WORDNET)
            for _ in ("new", "replaced"):
                session.run(
                    "sort",
                    "s3://data/words",
                    options={"output_file": "s3://data/one/file", "overwrite": True},
                )
            assert bucket.objects("one") == {"file": gnu_sort(WORDNET)}
        finally:
            session.close()
    assert bucket.objects("spark-tmp") == {}


@pytest.mark.stress
def test_apply_on_spark(hadoop, bucket):
    with spark_on(hadoop, quick=True) as spark:
        spark.run(*APPLY, "-o", "s3://data/spark-applied/out", "-r", "spark", "--spark-master", MASTER)
    assert longest.rows_in(bucket.output("spark-applied")) == longest.expected(FLIGHTS)
