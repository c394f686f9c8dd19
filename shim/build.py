"""Build the shim's jar reproducibly: `build.py JAR`.

One jar serves every version of Hadoop. Its classes are compiled against the oldest, but for those
under yarn/, which only YARN ever loads.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = {"0.20.2": "lelb/*.java", "3.4.2": "yarn/lelb/*.java"}
# Hadoop 0.20.2 clusters run Java 6.
FLAGS = ["-source", "6", "-target", "6", "-nowarn", "-proc:none", "-g:source,lines", "-encoding", "UTF-8"]


def build(jar: str) -> None:
    with tempfile.TemporaryDirectory() as classes:
        for version, pattern in SOURCES.items():
            fetch = [HERE.parent / "hadoop_conf" / "test-cluster", "fetch", version]
            root = subprocess.run(fetch, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
            paths = ["-cp", f"{classes}:{root}/{version}/lib/*", "-d", classes]
            subprocess.run(
                [f"{root}/jdk8/bin/javac", *FLAGS, *paths, *sorted(HERE.glob(pattern))], check=True
            )
        with zipfile.ZipFile(jar, "w") as archive:
            for path in sorted(Path(classes).rglob("*.class")):
                archive.writestr(zipfile.ZipInfo(path.relative_to(classes).as_posix()), path.read_bytes())


if __name__ == "__main__":
    build(sys.argv[-1])
