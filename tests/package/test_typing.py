"""The public API type-checks under `mypy --strict`, with no `Any`."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.package import user_script
from tools.reference import get_public_members, is_defined_in_package, list_public_objects

SCRIPT = Path(user_script.__file__)


def test_script_uses_every_public_name():
    text = SCRIPT.read_text()
    referenced = {
        value for name, value in list_public_objects() if re.search(rf"{re.escape(name)}\b", text)
    }
    assert [name for name, value in list_public_objects() if value not in referenced] == []


@pytest.mark.parametrize("scenario", user_script.SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_script_runs(scenario):
    assert scenario() is None


def generate_member_accesses():
    """Yield source lines with an expression for each public function, method and attribute."""
    yield "# mypy: disallow-any-expr, disallow-any-unimported\nimport projpursuit as pp"
    for index, (name, value) in enumerate(list_public_objects()):
        if inspect.isfunction(value):
            yield f"print({name})"
            continue
        bases = filter(is_defined_in_package, value.__mro__)
        attributes = {key for base in bases for key in inspect.get_annotations(base)}
        attributes = {key for key in attributes if not key.startswith("_")} | set(
            get_public_members(value)
        )
        yield f"def use_{index}(instance: {name}) -> None:\n    print(instance)"
        yield from (f"    print(instance.{key})  # {name}" for key in sorted(attributes))


def test_public_types_have_no_any_and_reject_invalid_calls(tmp_path):
    module = tmp_path / "every_member.py"
    module.write_text("\n".join(generate_member_accesses()))
    command = [sys.executable, "-m", "mypy", "--strict", "--pretty", SCRIPT, module]
    process = subprocess.run(command, cwd=SCRIPT.parents[2], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
