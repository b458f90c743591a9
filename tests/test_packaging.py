"""Installed outside the checkout, it runs with its shipped rules."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

MAIL = b"""Subject: Invoice
Content-Type: application/octet-stream; name="invoice.pdf.exe"

MZ
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_has_its_data(tmp_path, source):
    def run(*command, **keys):
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, cwd=tmp_path, **keys
        ).stdout

    project, target = tmp_path / "project", tmp_path / "target"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    pip = (sys.executable, "-m", "pip", "--quiet")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", project)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            run(*git, *step)
        wanted = f"git+{project.as_uri()}"
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", target, wanted)
    shutil.rmtree(project)
    environment = os.environ | {"PYTHONPATH": str(target)}
    verdict = json.loads(
        run(target / "bin/filterd", "score", "--json", input=MAIL, env=environment)
    )
    assert verdict["rules"]
    shipped = {path.name for path in (target / "filterd/data/rules").iterdir()}
    assert shipped == {path.name for path in (ROOT / "rules").iterdir()}
    assert (target / "filterd/data/systemd/user/filterd.service").exists()
    assert (target / "filterd/demo/mail.yaml").exists()
