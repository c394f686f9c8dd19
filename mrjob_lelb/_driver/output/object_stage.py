"""Publishing where a rename copies one object after another, so that a directory cannot appear at once.

The new parts are whole in the stage before anything else happens. Then a journal is written into the
destination, the store copies the parts over, `_SUCCESS` is written, and the journal is removed. Our commands
refuse a directory that has a journal. The next run for that destination finds it, and either finishes the
work, if an old output was being replaced, or removes the parts.
"""

from __future__ import annotations

import contextlib
import json
from typing import NamedTuple

from mrjob_lelb._driver.inputs.unfinished import JOURNAL
from mrjob_lelb._driver.output.stage import SUCCESS, Place
from mrjob_lelb._io.files import files_below, read_file, side_by_side, write_file

_MARK = "_OLDEST"  # of a stage's objects, and so the first to expire


class _Journal(NamedTuple):
    """The record of a publishing that has begun, from which a later run can repair it.

    All names are relative, since another runner may spell the URI otherwise.
    """

    staged: str  # the directory of the new files, from the destination's parent
    new: dict[str, int]  # each with its size
    old: list[str]


class ObjectPlace(Place):
    """A destination in an object store."""

    _is_unfinished = False

    def repair(self) -> str | None:
        put_back, journal = super().repair(), self._stored_journal()
        if not journal:
            return put_back
        is_finished = bool(journal.old) and self._can_finish(journal)
        if is_finished:
            self._finish(journal)
        else:
            self._undo(journal)
        self._files.delete(f"{self._parent}/{journal.staged.partition('/')[0]}")
        done = "that is finished now" if is_finished else "its parts were removed"
        return f"a run had died while publishing it, and {done}"

    def make_stage(self) -> None:
        super().make_stage()
        write_file(self._files, f"{self.stage}/{_MARK}", b"")

    def put(self, staged: str, replaces: bool) -> None:
        if not self._is_directory(staged):
            self._put_file(staged, replaces)
            return
        old = files_below(self._files, self.path) if replaces else {}
        new = {
            name: entry.size for name, entry in files_below(self._files, staged).items() if name != SUCCESS
        }
        journal = _Journal(staged[len(self._parent) + 1 :], new, list(old))
        self._is_unfinished = True
        try:
            write_file(self._files, f"{self.path}/{JOURNAL}", json.dumps(journal).encode())
            self._finish(journal)
        except OSError as error:
            with contextlib.suppress(OSError):
                if not old:
                    self._undo(journal)
                self._is_unfinished = self._stored_journal() == journal
            left = "; it is unfinished, and the next run that writes there repairs it"
            raise OSError(f"{error}{left * self._is_unfinished}") from None
        self._is_unfinished, self._is_published = False, True

    def discard(self) -> None:
        if not self._is_unfinished:
            super().discard()

    def _put_file(self, staged: str, replaces: bool) -> None:
        try:
            self._files.rename(staged, self.path)
            self._is_published = True
        except OSError:
            if not replaces:
                raise
            super().put(staged, replaces)  # Hadoop's rename refuses a name that is taken

    def _copy_permissions(self, staged: str) -> None:
        """Objects have the bucket's."""

    def _finish(self, journal: _Journal) -> None:
        """It can be repeated: a file leaves the stage only once its copy is whole."""
        files, staged = self._files, f"{self._parent}/{journal.staged}"
        waiting = [name for name in self._in_stage(journal) if name in journal.new]
        replaced = files_below(files, self.path).keys() & waiting
        files.delete(f"{self.path}/{SUCCESS}")
        self._delete([*replaced, *(name for name in journal.old if name not in journal.new)])
        directories = {name.rpartition("/")[0] for name in waiting} - {""}
        side_by_side(files.mkdir, [f"{self.path}/{name}" for name in directories])
        side_by_side(lambda name: files.rename(f"{staged}/{name}", f"{self.path}/{name}"), waiting)
        sizes = {name: entry.size for name, entry in files_below(files, self.path).items()}
        if sizes.pop(JOURNAL, None) is None or sizes != journal.new or self._stored_journal() != journal:
            raise OSError("something else writes there too")
        write_file(files, f"{self.path}/{SUCCESS}", b"")
        files.delete(f"{self.path}/{JOURNAL}")

    def _undo(self, journal: _Journal) -> None:
        """Only what the journal names is removed, and nothing once another run's journal has replaced it."""
        if self._stored_journal() != journal:
            return
        self._files.delete(f"{self.path}/{SUCCESS}")
        self._delete([*journal.new, *journal.old])
        self._files.delete(f"{self.path}/{JOURNAL}")
        if not files_below(self._files, self.path):
            self._files.delete(self.path)

    def _delete(self, names: list[str]) -> None:
        present = files_below(self._files, self.path)
        side_by_side(self._files.delete, [present[name].path for name in set(names) & present.keys()])

    def _can_finish(self, journal: _Journal) -> bool:
        """Not if the stage has expired. An old part could then pass for a new one of its name."""
        if not self._files.stat(f"{self._parent}/{journal.staged.partition('/')[0]}/{_MARK}"):
            return False
        return journal.new.keys() <= {*self._in_stage(journal), *files_below(self._files, self.path)}

    def _in_stage(self, journal: _Journal) -> list[str]:
        return list(files_below(self._files, f"{self._parent}/{journal.staged}"))

    def _stored_journal(self) -> _Journal | None:
        path = f"{self.path}/{JOURNAL}"
        if not self._files.stat(path):
            return None
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            journal = _Journal(*json.loads(read_file(self._files, path)))
            if self._is_stage(journal.staged.partition("/")[0]) and ".." not in journal.staged.split("/"):
                return journal
        raise OSError(f"it holds a {JOURNAL} that is not ours; remove the directory")
