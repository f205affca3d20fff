// Records node's own runner. Each file's process keeps its record: only it knows if it ended early.
'use strict';

const fs = require('fs');
const { Record, failed } = require('./record.cjs');

const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
const isOneProcess = /test-isolation[= ]none/.test(flags);
// The titles of the groups and tests that are open, by depth.
const titles = [];
let record, ownStream, isParent;

/** In `node --test` itself. */
function startRunner() {
  if (isOneProcess) return startFile();
  isParent = true;
  const own = Record.start('node', { isHidden: false });
  if (!own) return;
  process.on('exit', () => own.end());
  if (own.selection) narrow(own.selection);
}

/** The runner finds its files by its own rules. Those that are not selected then cost no Node. */
function narrow(selection) {
  const { prototype } = require('child_process').ChildProcess;
  const spawn = prototype.spawn;
  prototype.spawn = function (options) {
    if (options.envPairs.some((it) => it.startsWith('NODE_TEST_CONTEXT='))) {
      const file = options.args[options.args.length - 1];
      if (!selection.has(file)) {
        Object.assign(options, { file: '/bin/sh', args: ['sh', '-c', ':'] });
      } else if (selection.pattern && !flags.includes('test-name-pattern') && !maySubtest(file)) {
        options.args.splice(1, 0, `--test-name-pattern=${selection.pattern}`);
      }
    }
    return spawn.call(this, options);
  };
}

/** A subtest runs only if the pattern also matches the test that makes it. */
function maySubtest(file) {
  return /\.test\s*\(|(await|return)\s+(test|it|describe|suite)\b/.test(fs.readFileSync(file, 'utf8'));
}

/** In the process of a test file. */
function startFile() {
  record = Record.start('node');
  if (!record) return;
  let crash, ranDry;
  process.on('uncaughtExceptionMonitor', (error) => (crash = crash || error));
  process.on('beforeExit', () => (ranDry = true));
  process.on('exit', (code) => {
    if (code && !record.hasFailures) record.addBroken(mainFile(), crash || `exited with code ${code}`);
    if (ranDry || record.hasPlan || (crash && code)) record.end();
  });
}

const mainFile = () => process.argv[1] || '';

function onEvent(stream, { type, data }) {
  if (!ownStream) {
    ownStream = stream;
    // A file may be run with no `--test`, or call `run()` to start other files.
    if (!record && !isParent && !calledRun()) startFile();
  }
  if (!record || stream !== ownStream) return;
  if (type === 'test:plan' && data.nesting === 0) record.hasPlan = true;
  if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
  if (type !== 'test:pass' && type !== 'test:fail') return;

  const file = (isOneProcess && data.file) || mainFile();
  const path = [...titles.slice(0, data.nesting), data.name];
  const { error, type: kind } = data.details || {};
  const cause = error && (error.cause || error);
  const isSkipped = [data.skip, data.todo, data.expectFailure].some((it) => it !== undefined && it !== false);
  if (isOneProcess && data.nesting === 0 && file.endsWith(`/${data.name}`)) {
    if (error) record.addBroken(file, cause);
  } else if (kind !== 'suite') {
    record.add(file, path, isSkipped ? 'skipped' : error ? failed(cause) : 'passed');
  } else if (error && !isSkipped && error.failureType !== 'subtestsFailed') {
    record.addBroken(file, cause, path);
  }
}

function calledRun() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 50;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  return String(stack).includes('node:internal/test_runner/runner');
}

module.exports = { onEvent, startFile, startRunner };
