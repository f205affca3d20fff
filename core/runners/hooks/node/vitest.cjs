// Records vitest's tasks when its run ends, and applies the selection.
'use strict';

const Module = require('module');
const { Record, failed } = require('./record.cjs');

function hook() {
  const loader = require.resolve('./vitest-loader.cjs');
  globalThis[Symbol.for('cohort.vitest')] = wrapStart;
  // On earlier Nodes, `registerHooks` changes how CommonJS modules load.
  if (parseInt(process.versions.node, 10) >= 25) Module.registerHooks({ load: require(loader).loadNow });
  else if (Module.register) Module.register(require('url').pathToFileURL(loader));
}

function wrapStart({ prototype }) {
  const start = prototype.start;
  prototype.start = async function (...args) {
    const record = Record.start('vitest');
    if (!record) return start.apply(this, args);
    if (record.selection) narrow(this, record.selection);
    // With no test files, vitest 1 exits here and now. Later ones throw.
    const onExit = (code) => (code || this.config.passWithNoTests) && this.state.getFiles().length === 0 && record.end();
    process.on('exit', onExit);
    try {
      return await start.apply(this, args);
    } finally {
      process.off('exit', onExit);
      report(this, record);
    }
  };
}

function narrow(vitest, selection) {
  for (const owner of [vitest, ...vitest.projects]) {
    const { config, globTestFiles } = owner;
    Object.assign(config, { bail: 0, passWithNoTests: true });
    if (config.coverage) config.coverage.enabled = false;
    if (selection.pattern && !config.testNamePattern) config.testNamePattern = new RegExp(selection.pattern);
    if (owner === vitest) continue;
    owner.globTestFiles = async (...args) => {
      const found = await globTestFiles.apply(owner, args);
      if (Array.isArray(found)) return found.filter(selection.has);
      const [testFiles, typecheckTestFiles] = [found.testFiles, found.typecheckTestFiles || []].map((it) => it.filter(selection.has));
      return { ...found, testFiles, typecheckTestFiles };
    };
  }
}

function report(vitest, record) {
  let isWhole = true;
  const visit = (file, task, titles) => {
    const { state, errors = [] } = task.result || {};
    const message = errors.map((it) => it.message).join('\n');
    if (task.tasks) {
      // An empty file or group fails in vitest, and so it does here.
      if (state === 'fail' && errors.length > 0) record.addBroken(file, message, titles);
      if (task.mode === 'queued' || state === 'run' || state === 'queued') isWhole = false;
      for (const child of task.tasks) visit(file, child, [...titles, child.name]);
    } else if (state === 'fail') record.add(file, titles, failed(message));
    else if (state === 'pass') record.add(file, titles, task.fails ? 'skipped' : 'passed');
    else if (state === 'run') isWhole = false;
    else if (task.mode !== 'run' || state) record.add(file, titles, 'skipped');
    else isWhole = false;
  };
  for (const file of vitest.state.getFiles()) visit(file.filepath, file, []);
  // `bail` leaves tests unrun after a failure.
  if (!isWhole && !record.hasFailures) return;
  if (!vitest.config.dangerouslyIgnoreUnhandledErrors) {
    for (const error of vitest.state.getUnhandledErrors()) record.addBroken(error.VITEST_TEST_PATH || 'vitest', error);
  }
  record.end();
}

module.exports = { hook };
