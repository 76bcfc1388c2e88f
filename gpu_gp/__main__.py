"""Run the command line as `python -m gpu_gp`."""

from gpu_gp.cli.main import main

main()
