"""Times every feature through every interface: `python benchmarks/sweep [PART [FILTER]]`.

The parts are first, interfaces and growth. A mark shows each figure that is past its target.
"""

import logging
import sys
import warnings

import first_use
import growth
import interfaces

PARTS = {"first": first_use.main, "interfaces": interfaces.main, "growth": growth.main}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    wanted, pattern = [*sys.argv[1:], "", ""][:2]
    for name, part in PARTS.items():
        if wanted in (name, ""):
            print(f"\n{name}")
            part(pattern)
