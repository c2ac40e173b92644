"""Redraw the manual's pictures: `make pictures`.

A page that links to `pictures/<page>.png` gets the first figure that its examples draw.
"""

import doctest
from pathlib import Path

import matplotlib
from matplotlib import pyplot

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


def draw_picture(page: Path, output_path: Path) -> None:
    namespace: dict[str, object] = {}
    for example in doctest.DocTestParser().get_examples(page.read_text("utf-8")):
        exec(example.source, namespace)
        if pyplot.get_fignums():
            pyplot.savefig(output_path, dpi=70)
            pyplot.close("all")
            return
    raise ValueError(f"no example of {page.name} draws a figure")


if __name__ == "__main__":
    matplotlib.use("Agg")
    for page in sorted(DOCS_DIRECTORY.glob("*.md")):
        output_path = DOCS_DIRECTORY / "pictures" / f"{page.stem}.png"
        if f"(pictures/{output_path.name})" in page.read_text("utf-8"):
            output_path.parent.mkdir(exist_ok=True)
            draw_picture(page, output_path)
