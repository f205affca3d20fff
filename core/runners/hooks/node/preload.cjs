// Cohort: hooks node's runner, jest and vitest if they start. Every Node process loads this.
'use strict';

const Module = require('module');
const { Readable } = require('stream');

function hook() {
  delete process.env.COHORT_SHIM_DEPTH;
  const nodeTest = () => require('./node-test.cjs');
  if (process.env.NODE_TEST_CONTEXT) nodeTest().startFile();
  else if (process.execArgv.includes('--test')) nodeTest().startRunner();

  // Reporters read this stream. Adding one by a flag would displace the user's, or the default.
  const push = Readable.prototype.push;
  Readable.prototype.push = function (event) {
    if (event && event.type && this.constructor.name === 'TestsStream') nodeTest().onEvent(this, event);
    return push.apply(this, arguments);
  };

  const load = Module._load;
  Module._load = function (request, parent) {
    const exports = load.apply(this, arguments);
    const isForJest = request === 'jest-config' && /@jest[\\/]core/.test(parent && parent.filename);
    return isForJest ? require('./jest.cjs').hook(exports) : exports;
  };

  if (/(^|\/)vitest(\.mjs)?$/.test(process.argv[1])) require('./vitest.cjs').hook();
}

if (process.env.COHORT_RESULTS && require('worker_threads').isMainThread) hook();
