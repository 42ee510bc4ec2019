"""Every example in the docs, today's and each release's, runs in an empty folder and in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def examples(page):
    return tuple(
        (info, text) for info, text in blocks(page) if info in ("python", "sh") or "title=" in info
    )


# A released page whose examples are still today's needs no second run.
RUNNABLE = {
    examples(page): page
    for page in (*sorted(ROOT.glob("tests/released/*/docs/*.md")), *PAGES)
    if any(info in ("python", "sh") for info, _ in blocks(page))
}


@pytest.mark.parametrize(
    "page",
    RUNNABLE.values(),
    ids=lambda page: page.name if page in PAGES else f"{page.parents[1].name}-{page.name}",
)
def test_examples_run(page, tmp_path, share_literals):
    script = ["namespace = {'__name__': '__main__'}", "import pathlib, subprocess"]
    for number, (info, text) in enumerate(blocks(page)):
        if title := re.search(r'title="(.+?)"', info):
            path = f"pathlib.Path({title[1]!r})"
            script.append(f"{path}.parent.mkdir(parents=True, exist_ok=True)")
            script.append(f"{path}.write_text({text!r}, encoding='utf-8')")
        elif info == "python":
            source = tmp_path / f".example{number}.py"  # Hypothesis reads a test's source
            source.write_text(text, encoding="utf-8")
            script.append(f"exec(compile({text!r}, {str(source)!r}, 'exec'), namespace)")
        elif info == "sh":
            script.append(f"subprocess.run(['bash', '-ec', {text!r}], check=True)")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=os.environ | {"NODE_PATH": str(ROOT / "node_modules")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    local = [target.partition("#")[0] for target in targets if target and "://" not in target]
    assert [target for target in local if not (page.parent / target).exists()] == []
