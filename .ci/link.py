"""Let editors resolve `bayescheck` in the checkout. Run it with the Python of `.venv`.

An editable install maps the folders into one package by an import hook, which static tools cannot
follow. This lays out the same package as symbolic links, and puts that on the path.
"""

import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

root = Path(__file__).resolve().parents[1]
project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
folders = project["tool"]["setuptools"]["package-dir"]

package = Path(sys.prefix, "links", "bayescheck")
if package.exists():
    shutil.rmtree(package)
package.mkdir(parents=True)
for path in (root / folders.pop("bayescheck")).iterdir():
    if path.name != "__pycache__":
        (package / path.name).symlink_to(path)
for name, folder in folders.items():
    (package / name.removeprefix("bayescheck.")).symlink_to(root / folder)

pth = Path(sysconfig.get_path("purelib"), "bayescheck-links.pth")
pth.write_text(f"{package.parent}\n", encoding="utf-8")
