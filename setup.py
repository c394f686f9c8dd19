"""The native kernels. They are optional: without a compiler, the Arrow twins do their work."""

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            name,
            [name.replace(".", "/") + ".c"],
            include_dirs=["mrjob_lelb/_engine"],
            depends=["mrjob_lelb/_engine/column.h"],
            optional=True,
        )
        for name in ("mrjob_lelb._kinds.sort._lines", "mrjob_lelb._kinds.wordcount._tally")
    ]
)
