class ScanError(Exception):
    """A scan failed. The message gives the cause and the remedy."""


class QueryError(ScanError, ValueError):
    """A condition, a column or an option is wrong."""
