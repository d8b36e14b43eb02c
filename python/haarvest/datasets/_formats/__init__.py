"""There is one reader for each label format. Each turns a file into entries, or raises DataError."""

from haarvest.errors import DataError


class NotLabelsError(DataError):
    """A file is sound, but holds something else. Inside a folder it is passed over."""
