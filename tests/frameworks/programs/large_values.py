"""Keeps values of several parts through the hook's own entries."""

import importlib
import os
from unittest import mock

importlib.import_module("triton")
Entry = importlib.import_module("_cujit_frameworks.entry").Entry
about = importlib.import_module("_cujit_frameworks.look_up").About("a value")
value = os.urandom(9 << 20)


def missed(key):
    entry = Entry("large", about, key)
    assert not list(entry.values(hold=True))
    return entry


def first(key):
    return next(Entry("large", about, key).values(hold=False))


missed("whole").hand_in(value)
assert first("whole") == value

# As if all parts but the first had been evicted.
with mock.patch.object(Entry, "_put"):
    missed("lost").hand_in(value)
missed("lost").hand_in(value[1:])
assert first("lost") == value[1:]
