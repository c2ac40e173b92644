import runpy
from pathlib import Path


def test_demo_prints_findings_and_saves_the_report(tmp_path, capsys):
    demo = runpy.run_path(Path(__file__).parents[2] / "examples" / "demo.py")
    demo["write_report"](tmp_path / "demo.html")
    assert "it separates species" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "demo.html").read_text()
