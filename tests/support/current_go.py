"""Finds a Go of release 1.26 or later, which Debian does not have."""
import functools
import os
import re
import shutil
import subprocess

from support.machine import ROOT

MISSING = "needs Go 1.26 or later: name it in CURRENT_GO, or run tools/fetch-go"


@functools.cache
def find():
    """Its path and its version, or None."""
    for name in filter(None, (os.environ.get("CURRENT_GO"), ROOT / "build/go/bin/go", "go")):
        if path := shutil.which(name):
            said = subprocess.run([path, "version"], capture_output=True, text=True).stdout
            version = re.search(r"\bgo1\.(\d+)\S*", said)
            if version and int(version[1]) >= 26:
                return os.fspath(path), version[0]
    return None
