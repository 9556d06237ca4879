import re
from pathlib import Path

import pytest

from tidecast.workflows.choices import FIXED_SECTIONS
from tidecast.workflows.config import STRATEGIES
from tidecast.workflows.model_choice import MODELS

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page", ["README.md", "docs/configuration.md", "docs/strategies.md", "docs/backtrader.md", "docs/plug-ins.md"]
)
def test_the_python_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec(example, names)
    assert len(names["result"].fills) > 0


def test_every_setting_is_documented():
    sections = [*FIXED_SECTIONS.items()]
    sections += [("model", kind) for kind in MODELS.values()] + [("strategy", kind) for kind in STRATEGIES.values()]
    settings = {f"{section}.{key}" for section, kind in sections for key in kind.model_fields}
    page = (ROOT / "docs" / "configuration.md").read_text("utf-8")
    assert set(re.findall(r"`((?:data|model|training|strategy|account|rules|backtrader)\.\w+)`", page)) == settings
