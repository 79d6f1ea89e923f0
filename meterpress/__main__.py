import sys

from meterpress.cli import main

sys.exit(main())
