import sys

from ecs_swarm.cli import main

if __name__ == "__main__":
    sys.exit(main())
