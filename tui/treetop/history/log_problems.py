"""Sorts the problems that come up while a log is read, by their wording."""

import re

from treetop.api import Problem

# Any other problem may quote the log. It is not stored, and its tree is read each time.
_QUOTES_NOTHING = r"""(?x)
    \d+\ more\ lines?\ skipped | skipped\ a\ (line|document)\ of\ over\ \d+\ MB
    | ((none\ of\ its\ \d+\ lines\ could|its\ only\ line\ could\ not)\ be\ read;\ )?
      (skipped|partly\ read):\ (
        nested\ too\ deeply | not\ UTF-8\ text | not\ valid\ JSON\ \([^()]*\ at\ column\ \d+\)
        | (Expected\ `[^`]*`,\ got\ `\w+` | Object\ missing\ required\ field\ `\w+`)
          (\ -\ at\ `\$[\w.\[\]]*`)?
      )
      (\.\ It\ is\ damaged,\ or\ in\ a\ format\ that\ \S+\ does\ not\ know)?
    """
_COULD_NOT_READ = re.compile(r"cannot be read: |provider \S+ failed: ")


def can_be_stored(problem: Problem) -> bool:
    """Whether a problem is known to quote nothing from the log, so that the history may keep it."""
    # A path that is not UTF-8 cannot be encoded, and is not printable either.
    is_printable = (problem.where or "").isprintable()
    return is_printable and bool(re.fullmatch(_QUOTES_NOTHING, problem.message))


def left_file_unread(problem: Problem) -> bool:
    """Whether a problem kept the reader from a whole file, and not just from some lines."""
    return bool(_COULD_NOT_READ.match(problem.message))
