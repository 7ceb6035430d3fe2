import sys

from tfagents_lite.cli import main

sys.exit(main())
