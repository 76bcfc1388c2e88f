"""The release number, which the package's metadata is read from."""

__version__ = "0.2.0"
