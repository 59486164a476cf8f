"""The current format version: every stored field, with its name, type and shape.

The field names of these models are the keys in the file, and are independent of Python attribute names:
`extract_fields` maps an object to them, and `restore` maps them back. Renaming an attribute changes only
those two methods. Adding, renaming or removing a field needs a new version in
`core.persistence.migrations`.
"""
