"""A plugin that records pytest's results and applies the selection."""

import functools
import os
import re

records = load("record")  # noqa: F821


def hook(config_module):
    prepare = getattr(config_module, "get_config", None)
    if prepare is None:
        return

    @functools.wraps(prepare)
    def get_config(*args, **kwargs):
        config = prepare(*args, **kwargs)
        if records["is_wanted"]():
            config.pluginmanager.register(_plugin(config_module.hookimpl), "cohort-results")
        return config

    config_module.get_config = get_config


def _message(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None and report.when != "collect":
        return "%s\n%s:%s" % (crash.message[:800], crash.path, crash.lineno)
    text = str(report.longrepr)
    return "\n".join(re.findall(r"(?m)^E +(.*)", text)) or text[-1000:]


def _declared(name):
    return name.split("[")[0].split("::")[-1].split(".")[-1]


def _plugin(hookimpl):
    import pytest

    class Plugin:
        record = None
        is_finished = False
        lost_a_worker = False

        def __init__(self):
            self.paths = {}
            self.ended = set()

        @hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config):
            options = vars(early_config.known_args_namespace)
            only_lists = "help version collectonly markers showfixtures show_fixtures_per_test cacheshow"
            if any(map(options.get, only_lists.split())) or not records["is_wanted"]():
                early_config.pluginmanager.unregister(self)
                yield
                return
            self.record = records["Record"]("pytest")
            error = ((yield).excinfo or [None, None])[1]
            if error is not None:
                is_conftest = type(error).__name__ == "ConftestImportFailure"
                if is_conftest:
                    self.record.add_broken(os.path.realpath(str(error.path)), str(error))
                self.record.close(is_conftest)

        @hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_cmdline_main(self, config):
            if self.record is None:
                config.pluginmanager.unregister(self)
                yield
                return
            self.root = str(getattr(config, "rootpath", None) or config.rootdir)
            if self.record.is_selected:
                # Starting xdist's workers takes longer than a few tests do.
                settings = {"numprocesses": 0, "dist": "no", "distload": False, "tx": []}
                vars(config.option).update(settings, maxfail=0, continue_on_collection_errors=True)
            outcome = yield
            self.record.close(self.is_finished)
            if self.record.is_selected and not outcome.excinfo:
                outcome.force_result(0)

        def ignores(self, path):
            """Never False, which would overrule the project's own rules."""
            if not self.record.is_selected or os.path.basename(path) == "__init__.py":
                return None
            inside = os.path.realpath(path) + os.sep
            return not any((it + os.sep).startswith(inside) for it in self.record.files) or None

        if int(re.match(r"\d*", pytest.__version__).group() or 7) >= 7:

            @hookimpl(tryfirst=True)
            def pytest_ignore_collect(self, collection_path):
                return self.ignores(str(collection_path))

        else:

            @hookimpl(tryfirst=True)
            def pytest_ignore_collect(self, path):
                return self.ignores(str(path))

        def pytest_itemcollected(self, item):
            # The id of a test outside pytest's root folder does not lead to its file.
            self.paths[item.nodeid] = str(getattr(item, "path", None) or item.fspath)

        @hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items):
            if self.record.is_selected:
                wants = self.record.wants
                items[:] = [it for it in items if wants(self.path(it.nodeid), _declared(it.name))]

        def path(self, nodeid):
            path = self.paths.get(nodeid) or os.path.join(self.root, nodeid.split("::")[0])
            return self.real_path(path)

        real_path = staticmethod(functools.lru_cache(None)(os.path.realpath))

        def pytest_collectreport(self, report):
            path = self.path(report.nodeid)
            if report.failed and (self.record.wants_file(path) or os.path.isdir(path)):
                self.record.add_broken(path, _message(report))

        def pytest_runtest_logreport(self, report):
            key, tests = report.nodeid, self.record.tests
            # Each try starts with its set-up.
            outcome = tests[key][3] if key in tests and report.when != "setup" else "skipped"
            if report.failed and not isinstance(outcome, dict):
                outcome = records["failed"](_message(report))
            elif report.when == "call" and not isinstance(outcome, dict):
                outcome = "passed" if report.passed and not hasattr(report, "wasxfail") else "skipped"
            if report.when == "teardown":
                self.ended.add(key)
            # xdist may add `@group` to an id.
            name = re.sub(r"@[^\]:]*$", "", key.split("::", 1)[-1])
            tests[key] = (self.path(key), name, _declared(name), outcome)

        @hookimpl(optionalhook=True)
        def pytest_testnodedown(self, error):
            self.lost_a_worker = self.lost_a_worker or error is not None

        @hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtestloop(self, session):
            error = ((yield).excinfo or [None, None])[1]
            if self.record.has_failures():
                self.is_finished = error is None or type(error).__name__ in ("Failed", "Interrupted")
            else:
                ran_all = len(self.ended) >= len({it.nodeid for it in session.items})
                self.is_finished = error is None and ran_all and not self.lost_a_worker

    return Plugin()
