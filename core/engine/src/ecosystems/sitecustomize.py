"""Cohort: has Python import this workspace's code, and not the checkout's or another workspace's.

An editable install or PYTHONPATH names one copy of a project by its path. Python loads this
module once it has read both.
"""

import os
import sys


def _inside(folder, path):
    """What follows `folder` in `path`, as a list of names, or None."""
    folder, path = [os.path.realpath(it).rstrip(os.sep).split(os.sep) for it in (folder, path)]
    return path[len(folder):] if path[:len(folder)] == folder else None


def _redirect(checkout, workspace):
    pools = os.path.dirname(os.path.dirname(workspace))

    def moved(path):
        # Installed packages stay where they are, even in a virtual environment in the checkout.
        is_installed = "site-packages" in path.split(os.sep) or any(
            _inside(prefix, path) is not None and _inside(prefix, checkout) is None
            for prefix in (sys.prefix, getattr(sys, "base_prefix", sys.prefix))
        )
        if is_installed:
            return path
        in_pools = _inside(pools, path)
        # There the first two names are the pool and the workspace's number.
        rest = _inside(checkout, path) if in_pools is None else in_pools[2:]
        return path if rest is None else os.path.join(workspace, *rest)

    sys.path[:] = [moved(path) for path in sys.path]
    tables = [getattr(finder, "_redirections", None) for finder in sys.meta_path]  # Hatch, PDM
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            tables += [getattr(module, table, None) for table in ("MAPPING", "NAMESPACES")]
    for table in tables:
        for name, found in table.items() if isinstance(table, dict) else ():
            table[name] = [moved(it) for it in found] if isinstance(found, list) else moved(found)


def _start():
    own = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if path != own]
    folders = [os.environ.get(name) for name in ("COHORT_CHECKOUT", "COHORT_WORKSPACE")]
    if all(folders):
        _redirect(*folders)
    # This module hides any other of its name, which must still run.
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_start()
