"""Lets a rank go on where repacking a layer for its kernel needs a real GPU."""

from typing import Any

from . import gaps
from .fault import Fault
from .processes import reported


class Repacking:
    unprocessed: Fault | None = None  # why the first such layer stayed as it was loaded

    def guard(self, process: Any) -> Any:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                return process(*args, **kwargs)
            except Exception as error:
                if Fault.of(error).is_refusal:
                    raise
                self.unprocessed = self.unprocessed or reported(error)
                gaps.note(f"weights could not be repacked for their kernel ({str(self.unprocessed)[:160]})")
                return None

        return guarded
