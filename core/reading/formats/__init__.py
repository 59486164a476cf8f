"""File readers, one module per format or vendor.

To add a format, add a module that assigns a `core.reading.file_format.FileFormat` to `FORMAT`. It is
discovered automatically. Import the format's library inside the read function, so that it loads on first
use. `envi` is an example with companion files, and `asp` of a text variant. Modules whose names start
with an underscore hold code that several formats share.
"""
