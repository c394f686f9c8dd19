"""What the API's functions return."""

from __future__ import annotations

import html
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping

from mrjob_lelb._core.errors import LELBError


@dataclass(frozen=True)
class Result:
    """`report` is what `--report` writes, and `summary` what the command prints at its end."""

    report: Mapping[str, Any]
    summary: str
    _output: Any = field(default=None, repr=False, compare=False)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The output: pairs of key and value from your own job, and each row's fields from the others."""
        rows: Iterator[tuple[Any, ...]] = self._reader().rows()
        return rows

    def to_arrow(self) -> Any:
        """The output as a `pyarrow.Table`."""
        return self._reader().to_arrow()

    def _reader(self) -> Any:
        if self._output is None:
            raise LELBError("this run has no output to read")
        return self._output

    def _repr_html_(self) -> str:
        """Jupyter shows the page of `explain`. A frame keeps its styles out of the notebook."""
        from mrjob_lelb._report.explain import explain_report

        if not self.report.get("steps"):
            return f"<pre>{html.escape(self.summary)}</pre>"
        page = html.escape(explain_report(self.report["job"], dict(self.report), "html"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'
