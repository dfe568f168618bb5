"""The manual's code runs, and its links lead somewhere."""

import json
import re
from pathlib import Path

import forked
import pytest

import regretless as rl
from regretless.cli import catalogue

ROOT = Path(__file__).parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def code_of(page):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")))


def printed(code, folder):
    (script := folder / "page.py").write_text(code, encoding="utf-8")
    done = forked.run(script, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    assert printed(f"{code_of(page)}\nprint('the end')", tmp_path).endswith("the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_first_lesson_runs(tmp_path):
    cells = json.loads((ROOT / "examples" / "first-lesson.ipynb").read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert float(printed(f"{code}\nprint(best.start_value)", tmp_path).split()[-1]) == pytest.approx(0.729)


def test_everything_in_the_catalogue_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in catalogue.listed() if name not in manual] == []


@pytest.mark.parametrize("kind", [rl.BanditResult, rl.EpisodicResult, rl.SlateResult, rl.Study, rl.Solution])
def test_only_what_the_manual_shows_is_public_in_a_result(kind):
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL)
    public = [name for name in dir(kind) if not name.startswith("_") and not hasattr(dict, name)]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", manual)] == []
