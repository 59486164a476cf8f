"""Saving each open data set as it changes, and reopening it.

`store` keeps entries on disk, `schema` lists what an entry holds, `snapshot` converts between a data set and
those parts, `saver` decides what to write, `polling` calls it, and `recent_work` is the interface for pages.
"""
