"""`steelyard doctor`: what this machine supports."""

import typer

from steelyard.cli.output import JsonFlag, show


def doctor(as_json: JsonFlag = False) -> None:
    """Say what this machine supports. Exits 1 if it cannot judge code in the sandbox."""
    from steelyard.report.model import Report
    from steelyard.suites.code.checkup import checkup

    features = checkup()
    lines = [f"{'ok' if f.available else 'NO':<3} {f.name:<12} {f.detail}" for f in features]
    working = all(feature.available for feature in features)
    show(Report(notes=lines, document={"ok": working, "features": features}), as_json=as_json)
    raise typer.Exit(0 if working else 1)
