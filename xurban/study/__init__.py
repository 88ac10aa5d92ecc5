"""A whole study from one TOML file: what the command line does, from Python."""

from .example import write_demo
from .preparing import check
from .reading import load
from .results import Results
from .running import report, run
from .scaffold import init
from .schema import Study
from .scoring import score

__all__ = ["Results", "Study", "check", "init", "load", "report", "run", "score", "write_demo"]
