"""Write docs/reference from the signatures and the docstrings: `make reference`."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import projpursuit

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by `make reference` from the docstrings. Edit those. -->\n"
INTRODUCTION = """# API reference

`import projpursuit as pp`. A `TableLike`, `VectorLike` or `LabelsLike` is anything that
[inputs](../inputs.md) lists. Estimators also have scikit-learn's usual methods, such as
`get_params`, `fit_transform` and `score`.

| page | names |
|---|---|
"""


def public(module: ModuleType = projpursuit, prefix: str = "pp") -> Iterator[tuple[str, object]]:
    """Yield each public function and class, under the name that a user writes."""
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            yield from public(value, f"{prefix}.{name}")
        elif inspect.isfunction(value) or inspect.isclass(value):
            yield f"{prefix}.{name}", value


def is_ours(value: object) -> bool:
    return getattr(value, "__module__", "").startswith("projpursuit")


def members(kind: type) -> dict[str, object]:
    """Return the public methods and properties that this package gives a class."""
    found: dict[str, object] = {}
    for base in filter(is_ours, kind.__mro__):
        for name, value in vars(base).items():
            wanted = not name.startswith("_") or name == "__call__"
            if wanted and (inspect.isfunction(value) or isinstance(value, property)):
                found.setdefault(name, value)
    return {name: value for name, value in found.items() if not name.startswith("set_")}


def signature(name: str, function: object, *, returns: bool = True) -> str:
    """Return a signature as its source has it, where the type aliases are not yet spelt out."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    arguments = re.sub(r"^self(, )?", "", ast.unparse(node.args))
    result = f" -> {ast.unparse(node.returns)}" if returns and node.returns else ""
    return re.sub(r"(: |-> )'([^']+)'", r"\1\2", f"{name}({arguments}){result}")


def constructor(name: str, kind: type) -> str | None:
    """Return how a user makes an estimator or an index. Results are not made by users."""
    if issubclass(kind, projpursuit.indices.Index):
        fields = (f"{field.name}={field.default!r}" for field in dataclasses.fields(kind))
        return f"{name}({', '.join(fields)})"
    return signature(name, kind.__init__, returns=False) if hasattr(kind, "fit") else None


def prose(value: object, indent: str = "") -> str:
    """Return a numpydoc docstring as Markdown, without its examples."""
    lead, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.M)
    blocks = [" ".join(paragraph.split()) for paragraph in lead.strip().split("\n\n")]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in ("Parameters", "Attributes", "Returns", "Raises"):
            items = []
            for head, text in re.findall(r"^(\S.*)((?:\n+ +.*)*)", body, flags=re.M):
                names, _, kind = head.partition(" : ")
                names = f"`{names}`" if re.fullmatch(r"[\w*., ]*\w", names) else names
                items.append(f"- {names}{f' ({kind})' * bool(kind)}: {' '.join(text.split())}")
            blocks.append("\n".join([f"{title}:", *(item.rstrip(": ") for item in items)]))
        elif title != "Examples":
            blocks.append(f"{title}: {' '.join(body.split())}")
    return textwrap.indent("\n\n".join(blocks), indent).lstrip()


def entry(name: str, value: object) -> str:
    """Return the section on one function or class."""
    call = constructor(name, value) if inspect.isclass(value) else signature(name, value)
    # A line may break only between parameters.
    joined = re.sub(r",~(?=\*|\w+[:=])", ", ", (call or "").replace(" ", "~"))
    wrapped = textwrap.fill(joined, 100, subsequent_indent="    ", break_long_words=False)
    wrapped = wrapped.replace("~", " ")
    blocks = [f"## {name}", *([f"```python\n{wrapped}\n```"] if call else []), prose(value)]
    if inspect.isclass(value):
        index = projpursuit.indices.Index
        inherited = members(index) if index in value.__mro__[1:] else {}
        lines = [
            f"- `{key if isinstance(member, property) else signature(key, member)}`:"
            f" {prose(member, '  ')}"
            for key, member in members(value).items()
            if key not in inherited
        ]
        blocks += ["\n".join(["Members:", *lines])] if lines else []
    return "\n\n".join(blocks) + "\n"


def pages() -> dict[str, str]:
    """Return the text of each page by its file name: one for each subpackage, and the contents."""
    topics: dict[str, dict[str, object]] = {}
    for name, value in public():
        topics.setdefault(value.__module__.split(".")[1].strip("_"), {})[name] = value
    texts = {"README.md": NOTICE + INTRODUCTION}
    for topic, named in sorted(topics.items()):
        sections = (entry(name, value) for name, value in named.items())
        texts[f"{topic}.md"] = "\n".join([f"{NOTICE}# Reference: {topic}\n", *sections])
        listed = ", ".join(f"`{name.rpartition('.')[2]}`" for name in named)
        texts["README.md"] += f"| [{topic}]({topic}.md) | {listed} |\n"
    return texts


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for file_name, text in written.items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
