"""Records unittest's results and applies the selection."""

import functools
import os
import sys

# The run in progress, and whether its outermost suite has started.
record, is_running = None, False


def hook(unittest):
    # A project may have a module of its own by this name.
    if not hasattr(unittest, "TestProgram"):
        return
    _wrap(unittest.TestProgram, "__init__", _program)
    _wrap(unittest.TextTestRunner, "run", _runner)
    _wrap(unittest.BaseTestSuite, "__call__", _suite)
    _wrap(unittest.TestLoader, "_match_path", _match_path)


def _wrap(owner, name, wrapper):
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *a, **k: wrapper(original, *a, **k)))


@functools.lru_cache(None)
def _records():
    return load("record")  # noqa: F821


def _recorded(run):
    global record, is_running
    if record or not _records()["is_wanted"]() or {"-h", "--help"} & set(sys.argv):
        return run()
    record, is_running = _records()["Record"]("unittest"), False
    record.is_finished = False
    try:
        return run()
    except SystemExit:
        if record.is_selected and record.is_finished:
            sys.exit(0)
        raise
    except Exception as error:
        # A module that is named on the command line is imported with no safety net.
        if not is_running and not record.is_finished:
            record.add_broken(_culprit(error), _describe(sys.exc_info()))
            record.is_finished = True
        raise
    finally:
        record.close(record.is_finished)
        record = None


def _program(original, *args, **kwargs):
    return _recorded(lambda: original(*args, **kwargs))


def _runner(original, runner, test, *args, **kwargs):
    run = functools.partial(original, runner, test, *args, **kwargs)
    return _recorded(run) if hasattr(test, "_tests") else run()


def _match_path(original, loader, name, path, pattern):
    is_wanted = not record or is_running or record.wants_file(path)
    return is_wanted and original(loader, name, path, pattern)


def _suite(original, suite, *args, **kwargs):
    global is_running
    if not record or is_running:
        return original(suite, *args, **kwargs)
    is_running, record.is_finished = True, False
    result = args[0] if args else kwargs["result"]
    if record.is_selected:
        result.failfast = False
        _select(suite)
    _listen(result, record.tests)
    returned = original(suite, *args, **kwargs)
    is_running = False
    record.is_finished = record.has_failures() or not getattr(result, "shouldStop", False)
    return returned


def _select(suite):
    def is_kept(test):
        if hasattr(test, "_tests"):
            _select(test)
            return True
        path, _, declared = _identify(test)
        return not declared or record.wants(path, declared)

    suite._tests[:] = filter(is_kept, suite._tests)


def _listen(result, tests):
    def note(test, outcome):
        # A subtest counts as its test, which fails if any of them does.
        test = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        path, name, declared = _identify(test)
        before = tests.get((path, name))
        is_failure = isinstance(outcome, dict)
        if (declared or is_failure) and not (before and isinstance(before[3], dict)):
            tests[path, name] = (path, name, declared, outcome)

    failed = _records()["failed"]
    outcomes = {
        "addSuccess": lambda: "passed",
        "addSkip": lambda reason: "skipped",
        "addExpectedFailure": lambda err: "skipped",
        "addUnexpectedSuccess": lambda: failed("passed, but is marked as expected to fail"),
        "addFailure": lambda err: failed(_describe(err)),
        "addError": lambda err: failed(_describe(err)),
        "addSubTest": lambda subtest, err: err and failed("%s\n%s" % (subtest, _describe(err))),
    }

    def listener(outcome_of, original, test, *args, **kwargs):
        outcome = outcome_of(*args, *kwargs.values())
        if outcome:
            note(test, outcome)
        return original(test, *args, **kwargs)

    for name, outcome_of in outcomes.items():
        if hasattr(result, name):
            _wrap(result, name, functools.partial(listener, outcome_of))


def _identify(test):
    """Its file, its name and its declared name."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # A module that failed to load, or skipped itself.
        return _file_of(test._testMethodName), None, ""
    if kind.__name__ == "_ErrorHolder":  # Such as `setUpClass (module.Class)`.
        step, _, owner = test.id().rstrip(")").partition(" (")
        if "Class" not in step:
            return _file_of(owner), step, ""
        module, _, name = owner.rpartition(".")
        return _file_of(module), "%s::%s" % (name, step), ""
    if hasattr(test, "_dt_test"):  # A doctest.
        path = os.path.realpath(test._dt_test.filename or "")
        return path, test.id(), test.id().split(".")[-1]
    method = getattr(test, "_testMethodName", kind.__name__)
    if kind.__name__ == "FunctionTestCase":
        return _file_of(test._testFunc.__module__), test.id(), test.id()
    return _file_of(kind.__module__), "%s::%s" % (kind.__name__, method), method


@functools.lru_cache(None)
def _file_of(module):
    loaded = getattr(sys.modules.get(module), "__file__", None)
    stems = [os.path.join(folder, *module.split(".")) for folder in sys.path]
    guesses = [stem + end for stem in stems for end in (".py", "/__init__.py")]
    found = loaded or next(filter(os.path.isfile, guesses), None)
    return os.path.realpath(found) if found else module


def _culprit(error):
    import traceback

    modules = [it.filename for it in traceback.extract_tb(error.__traceback__) if it.name == "<module>"]
    return os.path.realpath(next(iter(modules), None) or getattr(error, "filename", None) or ".")


def _describe(info):
    import traceback

    # A failed import's own text is a traceback, which ends with the cause.
    text = "".join(traceback.format_exception_only(info[0], info[1]))
    return text[-900:] if "Traceback (most recent call last)" in text else text
