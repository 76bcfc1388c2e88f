"""Finished models: predicting with them, saving them and exporting them."""

from pathlib import Path

# Each public module in export/ is a format. It has `render(model)`, and may set `IS_NETLIST`.
FORMATS = sorted(path.stem for path in Path(__file__).with_name("export").glob("[!_]*.py"))
