"""A build hook that puts the binary which OUTBOARD_BINARY names into the wheel, and tags that for this platform."""

import os
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddEngine(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        if "OUTBOARD_BINARY" not in os.environ:
            raise RuntimeError("set OUTBOARD_BINARY to the engine to put in the wheel")
        binary = Path(os.environ["OUTBOARD_BINARY"]).resolve(strict=True)
        build_data["force_include"][str(binary)] = "outboard/bin/outboard" + (".exe" if os.name == "nt" else "")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
