"""Makes xlamin take the CPU for an accelerator, in each Python that has this folder on its PYTHONPATH.

`jax_plugins/stand_in.py` makes the CPU behave like one. `support.stand_in` gives the variables that turn both on.
"""

import os
import sys
from importlib.machinery import PathFinder


class _AsAccelerator:
    """Changes `Setup` as it is imported. Importing it from here would start jax before the script can set it up."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "xlamin.program.comparison":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_change(module):
            execute(module)
            module.Setup.uses_accelerator = True

        spec.loader.exec_module = execute_and_change
        return spec


if "STAND_IN_DEVICE" in os.environ:
    sys.meta_path.insert(0, _AsAccelerator)
