"""Turn pip's installation report into constraints.txt."""

import json
import sys
from pathlib import Path

report = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
packages = [item["metadata"] for item in report["install"] if not item["is_direct"]]
print("# The versions that the project is tested with. `make pins` writes this file.")
for package in sorted(packages, key=lambda package: package["name"].lower()):
    # Without a local suffix such as +cpu, a pin admits every build of its version.
    print(f"{package['name'].lower()}=={package['version'].partition('+')[0]}")
