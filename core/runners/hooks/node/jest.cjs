// Adds a reporter, and for a selection a filter, to the config that jest has resolved.
'use strict';

const { Record, failed } = require('./record.cjs');

let record, usersFilter, hasStarted;

function hook(jestConfig) {
  const readConfigs = (...args) => {
    const read = jestConfig.readConfigs(...args);
    return typeof read.then === 'function' ? read.then(extend) : extend(read);
  };
  return { ...jestConfig, readConfigs };
}

function extend(configs) {
  const config = { ...configs.globalConfig };
  if (config.listTests || config.watch || config.watchAll) return configs;
  const started = Record.start('jest');
  if (!started) return configs;
  record = started;
  // With no test files, jest exits with an error before it makes its reporters.
  process.on('exit', (code) => code && !hasStarted && record.end());
  config.reporters = [...(config.reporters || [['default', {}]]), [require.resolve('./jest-reporter.cjs'), {}]];
  if (record.selection) {
    usersFilter = config.filter && !config.skipFilter ? require(config.filter) : undefined;
    Object.assign(config, { filter: __filename, skipFilter: false, bail: 0, collectCoverage: false });
    config.testNamePattern = config.testNamePattern || record.selection.pattern;
  }
  return { ...configs, globalConfig: Object.freeze(config) };
}

/** Jest 30 takes paths, and earlier ones objects. Each passes over the other kind. */
async function filter(paths) {
  if (usersFilter && usersFilter.setup) await usersFilter.setup();
  const allowed = usersFilter ? (await usersFilter(paths)).filtered.map((it) => it.test || it) : paths;
  return { filtered: allowed.filter(record.selection.has).flatMap((test) => [test, { test }]) };
}

class Reporter {
  onRunStart() {
    hasStarted = true;
  }

  onTestResult(_, { testFilePath: file, testResults, testExecError, failureMessage }) {
    if (testExecError) record.addBroken(file, failureMessage || testExecError);
    for (const { ancestorTitles, title, status, failureMessages, failing } of testResults) {
      const ranWell = status === 'passed' && !failing ? 'passed' : 'skipped';
      record.add(file, [...ancestorTitles, title], status === 'failed' ? failed(failureMessages.join('\n')) : ranWell);
    }
  }

  onRunComplete() {
    record.end();
  }

  getLastError() {}
}

module.exports = Object.assign(filter, { hook, Reporter });
