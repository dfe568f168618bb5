"""Sphinx's settings for `make docs`. The menu is read from index.md, and the reference from the package."""

import inspect
import re
import textwrap

import regretless
from regretless.base.settings import Settings

project = "regretless"
release = regretless.__version__
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
default_role = "literal"
highlight_language = "none"
add_module_names = False
autodoc_member_order = "bysource"
smartquotes = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

SECTIONS = {
    "Simulating and solving": ("api", "solving"),
    "Results": ("results",),
    "Bandit problems": ("problems.bandit", "problems.contextual"),
    "Problems with states": ("problems",),
    "Bandit rules": ("rules.bandit",),
    "Contextual rules": ("rules.contextual",),
    "Rules for problems with states": ("rules.tabular",),
    "Agents": ("live",),
    "Logs": ("offline", "logs", "experiments"),
    "Schedules, tables and other parts": ("",),
}
"""The reference's sections, each with the modules whose public names it holds."""
PARAMETER = re.compile(r"(?m)^([a-z_]+(?:, [a-z_]+)*): ")


def menu(index):
    """List the pages that each part of the index links to."""
    for part in index.split("\n## ")[1:]:
        pages = dict.fromkeys(re.findall(r"\]\(([\w-]+)\.md\)", part))
        yield "\n".join(["```{toctree}", ":hidden:", f":caption: {part.splitlines()[0]}", *pages, "```"])


def reference():
    """Name everything public, for autodoc."""
    left = {name: getattr(regretless, name) for name in sorted(regretless.__all__)}
    for title, modules in SECTIONS.items():
        yield f"## {title}"
        for name, value in list(left.items()):
            if getattr(value, "__module__", "").removeprefix("regretless.").startswith(modules):
                yield f"```{{eval-rst}}\n{directive(name, left.pop(name))}\n```"


def directive(name, value):
    """Show a class with its methods, unless it is a ready-made rule or problem, which has only settings."""
    if not isinstance(value, type):
        return f".. autofunction:: regretless.{name}"
    if issubclass(value, Settings) and not inspect.isabstract(value):
        return f".. autoclass:: regretless.{name}"
    outside = "object, dict, list, tuple, int, str, Mapping, Settings, BaseException"
    return f".. autoclass:: regretless.{name}\n   :members:\n   :inherited-members: {outside}"


def extend_page(app, name, source):
    """Add what the pages, read as files, have no use for."""
    source[0] = source[0].replace("](../", "](path:../")  # files outside the manual are downloads
    if name in ("index", "reference"):
        source[0] = "\n\n".join([source[0], *(menu(source[0]) if name == "index" else reference())])


def as_rst(paragraph):
    """Mark up a paragraph of a docstring: an example, a formula, a list of arguments, or prose."""
    if paragraph.startswith(">>>"):
        return paragraph
    if paragraph.startswith(" "):
        return f"::\n\n{paragraph}"
    parts = paragraph.split("`")
    parts[::2] = (re.sub(r"[*|\\]|_\b", r"\\\g<0>", prose) for prose in parts[::2])
    parts[2::2] = (f"\\ {prose}" for prose in parts[2::2])
    text = "`".join(parts)
    return re.sub(r"\n(?! )", "\n\n", PARAMETER.sub(r"-   **\1**: ", text)) if PARAMETER.match(text) else text


def mark_up(app, what, name, value, options, lines):
    """Turn a docstring, which is plain text, into reStructuredText."""
    paragraphs = textwrap.dedent("\n".join(lines)).strip("\n").split("\n\n")
    lines[:] = [*"\n\n".join(map(as_rst, paragraphs)).splitlines(), ""]


def setup(app):
    """Connect the hooks."""
    app.connect("source-read", extend_page)
    app.connect("autodoc-process-docstring", mark_up)
