"""`python -m deepcnf`, the same as the `deepcnf` command."""

import sys

from deepcnf.cli import main

if __name__ == "__main__":
    sys.exit(main())
