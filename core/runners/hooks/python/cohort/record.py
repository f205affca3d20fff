"""The record of one run of a Python runner."""

import os

_VARIABLE = "COHORT_RESULTS"
_MAX_TEXT = 4000


def is_wanted():
    """False inside a test, and in whatever a test starts."""
    return os.access(os.environ.get(_VARIABLE, ""), os.W_OK)


def failed(message):
    return {"failed": _text(message)}


def _text(value):
    return value[:_MAX_TEXT].encode("utf-8", "replace").decode("utf-8")


class Record:
    def __init__(self, runner):
        self._results = os.environ.pop(_VARIABLE)
        name = "%s.%s" % (runner, os.urandom(8).hex())
        self._folder = os.path.join(self._results, name)
        os.mkdir(self._folder)
        with open(os.path.join(self._results, "index"), "a") as index:
            index.write(name + "\n")
        self.files, self.names = self._lines("files"), self._lines("names")
        self.is_selected = self.files is not None
        # By the runner's own key: the file, name, declared name and outcome.
        self.tests = {}

    def _lines(self, name):
        try:
            with open(os.path.join(self._results, name), encoding="utf-8") as file:
                return set(file.read().split("\n")[:-1])
        except FileNotFoundError:
            return None

    def wants_file(self, path):
        return not self.is_selected or os.path.realpath(str(path)) in self.files

    def wants(self, path, declared):
        return (not self.names or declared in self.names) and self.wants_file(path)

    def add_broken(self, path, message):
        self.tests[path] = (path, None, "", failed(message))

    def has_failures(self):
        return any(isinstance(test[3], dict) for test in self.tests.values())

    def close(self, is_finished):
        import json

        os.environ[_VARIABLE] = self._results
        # A test may have emptied the temporary folder, which must not fail the run.
        if not is_finished or not os.path.isdir(self._folder):
            return
        with open(os.path.join(self._folder, "tests"), "w") as file:
            for path, name, declared, outcome in self.tests.values():
                test = {"suite": _text(path), "name": name and _text(name)}
                file.write(json.dumps(dict(test, declared=_text(declared), outcome=outcome)) + "\n")
        open(os.path.join(self._folder, "end"), "w").close()
