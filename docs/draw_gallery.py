"""Draws the gallery's pictures again: all, or those of the example files that are named."""

import re
import subprocess
import sys
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parent
RESULTS = DOCS.parent / "results"

pictures = re.findall(r"pictures/([\w-]+)-(\w+)\.png", (DOCS / "gallery.md").read_text(encoding="utf-8"))
for example in sys.argv[1:] or dict(pictures):
    file = DOCS.parent / "examples" / f"{example}.toml"
    subprocess.run([sys.executable, "-m", "regretless", "run", file, "--out", RESULTS / example], check=True)
    for plot in (plot for name, plot in pictures if name == example):
        image = Image.open(RESULTS / example / f"{plot}.png").convert("RGB")
        # A palette takes a third of the room.
        small = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        small.save(DOCS / "pictures" / f"{example}-{plot}.png", optimize=True)
