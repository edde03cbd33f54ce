"""Remakes the manual's pictures and terminal output, by running the examples in a scratch folder.

A page that shows images/<fit>/<plot>.png gets outputs/<fit>/plots/<plot>.png. A `console` block that starts
with `$ bayescli` gets that command's output. To remake only some examples' pictures, name them:
`python docs/refresh.py survival visits`.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
TRANSCRIPTS = [ROOT / "README.md", DOCS / "tutorial.md"]
COMMAND = re.compile(r"^```(sh|console)\n(?:\$ )?(bayescli .*)\n(?s:.*?)^```$", re.MULTILINE)
PICTURE = re.compile(r"images/([\w/]+)/([\w-]+\.png)")
FOR_PICTURES = [
    "bayescli fit specs/textbook/policy.yaml --prior-only",
    "bayescli fit specs/trees.yaml --prior-only",
    "bayescli fit specs/textbook/policy.yaml "
    + " ".join(f"specs/{p.name}" for p in ROOT.glob("specs/*.yaml")),
    "bayescli compare specs/trees.yaml specs/trees_log.yaml",
    "bayescli calibrate specs/trees.yaml",
]
WIDTH, COLOURS = 720, 64


def run(command: str, folder: Path) -> str:
    arguments = [sys.executable, "-m", *shlex.split(command)]
    return subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def refresh_transcript(page: Path, folder: Path) -> None:
    def replayed(block: re.Match[str]) -> str:
        output = run(block[2], folder)
        return f"```console\n$ {block[2]}\n{output.strip()}\n```" if block[1] == "console" else block[0]

    page.write_text(COMMAND.sub(replayed, page.read_text(encoding="utf-8")), encoding="utf-8")


def refresh_pictures(folder: Path, only: list[str]) -> None:
    for command in [f"bayescli fit specs/{name}.yaml" for name in only] or FOR_PICTURES:
        run(command, folder)
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    shown = {found for page in pages for found in PICTURE.findall(page.read_text(encoding="utf-8"))}
    for fit, name in (each for each in shown if not only or each[0] in only):
        picture = Image.open(folder / "outputs" / fit / "plots" / name).convert("RGB")
        picture.thumbnail((WIDTH, picture.height), Image.Resampling.LANCZOS)
        target = DOCS / "images" / fit / name
        target.parent.mkdir(parents=True, exist_ok=True)
        picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def scratch_copy(folder: Path) -> Path:
    return shutil.copytree(ROOT / "specs", folder / "specs").parent


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for transcript in [] if sys.argv[1:] else TRANSCRIPTS:
            refresh_transcript(transcript, scratch_copy(Path(scratch, transcript.stem)))
        refresh_pictures(scratch_copy(Path(scratch, "pictures")), sys.argv[1:])
