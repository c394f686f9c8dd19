"""Build the shim's jar reproducibly: `build.py JAVAC CLASSPATH JAR`."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def build(javac: str, classpath: str, jar: str) -> None:
    sources = sorted(Path(__file__).parent.glob("lelb/*.java"))
    with tempfile.TemporaryDirectory() as classes, zipfile.ZipFile(jar, "w") as archive:
        # Hadoop 0.20.2 clusters run Java 6.
        flags = ["-source", "6", "-target", "6", "-Xlint:-options", "-g:source,lines", "-encoding", "UTF-8"]
        subprocess.run([javac, *flags, "-cp", classpath, "-d", classes, *sources], check=True)
        for path in sorted(Path(classes).rglob("*.class")):
            archive.writestr(zipfile.ZipInfo(path.relative_to(classes).as_posix()), path.read_bytes())


if __name__ == "__main__":
    build(*sys.argv[1:])
