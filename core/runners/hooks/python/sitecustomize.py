"""Cohort: hooks pytest and unittest if they get imported. Every Python runs this, even 2.7."""

import os
import sys

_OWN = os.path.dirname(os.path.abspath(__file__))
_HOOKS = {"_pytest.config": "for_pytest", "unittest": "for_unittest"}


def _load(name):
    """Runs a file of hooks, which stays out of the reach of the project's imports."""
    path = os.path.join(_OWN, "cohort", name + ".py")
    scope = {"__name__": "cohort_" + name, "load": _load}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), scope)
    return scope


class _Finder(object):
    """Lets the other finders find a runner's module, and hooks it once it has loaded."""

    def find_spec(self, name, path=None, target=None):
        if name not in _HOOKS:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1:]
        specs = (it.find_spec(name, path, target) for it in others if hasattr(it, "find_spec"))
        spec = next((it for it in specs if it), None)
        # A built-in importer is a class, which all its modules share.
        if spec and hasattr(spec.loader, "exec_module") and not isinstance(spec.loader, type):
            execute = spec.loader.exec_module

            def exec_module(module):
                execute(module)
                if module.__name__ == name:
                    _load(_HOOKS[name])["hook"](module)

            spec.loader.exec_module = exec_module
        return spec

    def invalidate_caches(self):
        pass


def _start():
    sys.path[:] = [path for path in sys.path if path != _OWN]
    if os.environ.get("COHORT_RESULTS") and sys.version_info >= (3, 6):
        sys.meta_path.insert(0, _Finder())
        for name in set(_HOOKS) & set(sys.modules):
            _load(_HOOKS[name])["hook"](sys.modules[name])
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
