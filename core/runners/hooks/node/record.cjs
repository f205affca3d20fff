// The record of one run of a JavaScript runner.
'use strict';

// Tests may mock these later.
const { appendFileSync, existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } = require('fs');
const path = require('path');
const { stringify } = JSON;

const text = (value) => Buffer.from(String(value).slice(0, 4000)).toString();

function realPath(file) {
  return existsSync(file) ? realpathSync(file) : file;
}

/** What is selected, or nothing if all is. */
function readSelection(results) {
  const lines = (name) => readFileSync(path.join(results, name), 'utf8').split('\n').slice(0, -1);
  if (!existsSync(path.join(results, 'files'))) return undefined;
  const [files, names] = [new Set(lines('files')), lines('names')];
  const areLiteral = names.length > 0 && !names.some((name) => /%[a-zA-Z#$%]|\$[\w{#]|\\/.test(name));
  const escaped = names.map((name) => name.trim().replace(/[.*+?^${}()|[\]/]/g, '\\$&'));
  return { has: (file) => files.has(realPath(file)), pattern: areLiteral ? escaped.join('|') : undefined };
}

/** Tests, and what they start, get the environment that they would have had with no hooks. */
function hide() {
  const { env } = process;
  const shims = path.join(__dirname, '../bin/');
  if (env.PATH) env.PATH = env.PATH.split(':').filter((it) => !it.startsWith(shims)).join(':');
  const options = (env.NODE_OPTIONS || '').replace(env.COHORT_NODE_OPTION, '').trim();
  if (options) env.NODE_OPTIONS = options;
  else delete env.NODE_OPTIONS;
  delete env.COHORT_RESULTS;
}

function exitWithZero() {
  const emit = process.emit;
  process.emit = function (name) {
    const wasHeard = emit.apply(this, arguments);
    if (name === 'exit') process.exitCode = 0;
    return wasHeard;
  };
}

class Record {
  /** Nothing inside a test. A runner whose children keep the records is not hidden from them. */
  static start(runner, { isHidden = true } = {}) {
    const results = process.env.COHORT_RESULTS;
    let record;
    try {
      record = results && new Record(results, runner);
    } catch {
      return undefined; // This process may not write there.
    }
    if (record && isHidden) hide();
    if (record && record.selection) exitWithZero();
    return record;
  }

  constructor(results, runner) {
    this.folder = mkdtempSync(path.join(results, `${runner}.`));
    appendFileSync(path.join(results, 'index'), `${path.basename(this.folder)}\n`);
    this.selection = readSelection(results);
    this.lines = [];
    this.hasFailures = false;
  }

  /** `titles` are its groups' and its own. `outcome` is 'passed', 'skipped' or `failed(...)`. */
  add(file, titles, outcome, declared = titles[titles.length - 1]) {
    const name = titles.length > 0 ? text(titles.join(' > ')) : null;
    // Runners report as skipped what the selection leaves out.
    const pattern = this.selection && this.selection.pattern;
    if (outcome === 'skipped' && pattern && !new RegExp(pattern).test(name)) return;
    if (file !== this.file) [this.file, this.suite] = [file, realPath(file)];
    this.hasFailures = this.hasFailures || typeof outcome === 'object';
    this.lines.push(`${stringify({ suite: this.suite, name, declared: text(declared), outcome })}\n`);
  }

  /** Adds a failure of the file, or of a group, that is no test's. */
  addBroken(file, error, titles = []) {
    this.add(file, titles, failed(error), '');
  }

  end() {
    if (!existsSync(this.folder)) return;
    writeFileSync(path.join(this.folder, 'tests'), this.lines.join(''));
    writeFileSync(path.join(this.folder, 'end'), '');
  }
}

function failed(error) {
  const message = (error && error.message) || (typeof error === 'string' ? error : require('util').inspect(error));
  return { failed: text(message).replace(/\x1b\[[0-9;]*m/g, '').replace(/\n +at .*node_modules.*/g, '') };
}

module.exports = { Record, failed, readSelection };
