"""The native kernels. They are optional: without a compiler, twins in Arrow and Python do the work."""

from setuptools import Extension, setup

KERNELS = {
    "mrjob_lelb._io.arrow._columns": "mrjob_lelb/_engine/column.h",
    "mrjob_lelb._io._lines": "mrjob_lelb/_engine/column.h",
    "mrjob_lelb._text.wordcount._tally": "mrjob_lelb/_engine/column.h",
    "mrjob_lelb._user.records._records": "mrjob_lelb/_user/records/json_text.h",
}

setup(
    ext_modules=[
        Extension(
            name,
            [name.replace(".", "/") + ".c"],
            include_dirs=["mrjob_lelb/_engine"],
            depends=[header],
            optional=True,
        )
        for name, header in KERNELS.items()
    ]
)
