import sys

from pytest_aces.cli import main

sys.exit(main())
