"""Measures the figures of the manual in one run, and writes its tables and pictures.

python benchmarks/figures.py --device cuda            everything for the GPU
python benchmarks/figures.py --device cpu             everything for the CPU
python benchmarks/figures.py --device cuda half       only these sections
python benchmarks/figures.py                          no measuring: writes from the stored times
python benchmarks/figures.py --check                  fails if a table differs from those times

The times are kept in benchmarks/figures/, with the machine and the day of each section. A table
stands between the lines `<!-- table: NAME -->` and `<!-- end of table -->` of a page.
"""

import argparse
import datetime
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

from tables import Tables

ROOT = Path(__file__).resolve().parent.parent
PAGES = ("README.md", "docs/performance.md")
TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end of table -->)", re.DOTALL)


def file_for(device: str) -> Path:
    return ROOT / f"benchmarks/figures/{device}.json"


def stored(device: str) -> dict[str, Any]:
    return json.loads(file_for(device).read_text())  # type: ignore[no-any-return]


def machine_name(device: str) -> str:
    import torch

    if device == "cuda":
        return str(torch.cuda.get_device_name())
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
    return f"{model[0]}, {torch.get_num_threads()} threads"


def measure(device: str, names: list[str], command: str) -> None:
    """Each section is saved as it ends, so an interrupted run keeps what it has."""
    import torch  # Writing the tables needs none of these.
    from common import print_times
    from sections import Sections

    maker = Sections(command, device)
    sections = maker.on_gpu() if device == "cuda" else maker.on_cpu()
    if unknown := set(names) - set(sections):
        raise SystemExit(f"the section {unknown.pop()} is not one of {', '.join(sections)}")
    results = stored(device)
    for name in names or sections:
        start, times = time.monotonic(), sections[name]()
        print(f"\n{name}, measured in {time.monotonic() - start:.0f} s")
        print_times(times)
        results[name] = {
            "machine": machine_name(device),
            "pytorch": torch.__version__,
            "day": datetime.date.today().isoformat(),
            "times": {
                label: {column: ms and float(f"{ms:.4g}") for column, ms in row.items()}
                for label, row in times.items()
            },
        }
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in results.items())
        draft = file_for(device).with_suffix(".new")
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        draft.replace(file_for(device))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--device", choices=("cuda", "cpu"), help="measure on it first")
    what.add_argument("--check", action="store_true", help="compare the tables, and write nothing")
    parser.add_argument("--halconv", default=str(ROOT / "build/bin/halconv"), help="the command")
    arguments = parser.parse_args()
    if arguments.sections and not arguments.device:
        parser.error("measuring a section needs --device")
    if not arguments.check:
        import chart  # Before the long part, in case Matplotlib is missing.
    if arguments.device:
        measure(arguments.device, arguments.sections, arguments.halconv)

    tables = Tables(stored("cuda"), stored("cpu"))
    for page in (ROOT / each for each in PAGES):
        text = page.read_text()
        wanted = TABLE.sub(lambda found: found[1] + tables.markdown(found[2]) + found[3], text)
        if not arguments.check:
            page.write_text(wanted)
        elif text != wanted:
            sys.exit(f"{page}: a table differs from the stored times; run benchmarks/figures.py")
    if not arguments.check:
        chart.draw_kinds(tables, ROOT / "docs/speedups.png")
        chart.draw_filters(tables, ROOT / "docs/filters.png")


if __name__ == "__main__":
    main()
