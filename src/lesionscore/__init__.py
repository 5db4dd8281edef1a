"""Score medical-imaging AI under versioned rules. The Python interface is `lesionscore.api`."""

__version__ = "0.3.0"
