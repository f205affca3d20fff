// Drives the server that the first argument names, and prints which tools it never called.
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const PATIENCE = 240_000;
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
const uncalled = new Set();

async function send(name, args, isError) {
  uncalled.delete(name);
  const result = await client.callTool({ name, arguments: args }, undefined, { timeout: PATIENCE });
  assert.equal(result.isError, isError, `${name}: ${result.content[0].text}`);
  const body = JSON.parse(result.content[0].text);
  assert.deepEqual(result.structuredContent, isError ? undefined : body);
  return body;
}
const call = (name, args = {}) => send(name, args, false);
const refused = (name, args) => send(name, args, true);

async function finished(workerId) {
  const deadline = Date.now() + PATIENCE;
  for (;;) {
    const { worker } = await call("worker_status", { workerId });
    if (worker.state !== "running" || Date.now() > deadline) return worker;
    await sleep(100);
  }
}

async function oneWorker() {
  const { workerId, sessionId } = await call("spawn_worker", { taskId: "first", prompt: "Write first.txt" });
  assert.match(sessionId, /^ses_/);
  const worker = await finished(workerId);
  assert.equal(worker.state, "completed");
  assert.ok(worker.costUsd > 0);
  assert.deepEqual((await call("collect_worker", { workerId })).filesChanged, ["first.txt"]);
  assert.ok((await call("stream_worker_log", { workerId })).events.some((event) => event.kind === "tool"));

  const failed = await call("verify_worker", { workerId, command: "echo no good; exit 3" });
  assert.deepEqual([failed.passed, failed.exitCode, failed.outputExcerpt], [false, 3, "no good\n"]);
  assert.match((await refused("finalize_worker", { workerId, action: "merge" })).error, /verify_worker/);
  assert.equal((await call("verify_worker", { workerId, command: "grep hello first.txt" })).passed, true);
  assert.match((await refused("finalize_worker", { workerId, action: "merge" })).error, /approve/);
  assert.equal((await call("approve")).landed, true);
  assert.equal((await call("finalize_worker", { workerId, action: "merge" })).merged, true);

  const stuck = await call("spawn_worker", { taskId: "stuck", prompt: "Think for ever" });
  assert.equal((await call("abort_worker", { workerId: stuck.workerId, reason: "Too slow" })).state, "aborted");
  assert.equal((await call("list_workers", { state: "aborted" })).workers[0].lastError.message, "Too slow");
  await call("finalize_worker", { workerId: stuck.workerId, action: "discard" });
}

async function oneBatch() {
  const card = { id: "second", title: "Second", prompt: "Write second.txt", dependsOn: [], fileOwnership: ["second.txt"] };
  const looped = await refused("plan_submit", { objective: "More", tasks: [{ ...card, dependsOn: ["second"] }] });
  assert.deepEqual(looped.cycles, [["second"]]);
  await call("plan_submit", { objective: "More", tasks: [card] });
  await call("approve", { gate: "plan" });
  const { batchId, tasks } = await call("next_batch");
  const { workerId } = await call("spawn_worker", { taskId: tasks[0].id, prompt: tasks[0].prompt });
  await finished(workerId);
  assert.equal((await call("batch_status", { batchId })).allTerminal, true);
  await call("verify_worker", { workerId });
  await call("review_verdict", { action: "record", taskId: "second", reviewerId: "style", verdict: "pass" });
  assert.equal((await call("review_verdict", { action: "get", taskId: "second" })).summary.worst, "pass");
  assert.equal((await call("integrate_batch", { batchId })).allPassed, true);
  assert.equal((await call("replan_record", { reason: "Second thoughts", affectedTaskIds: ["second"] })).escalate, false);
  await call("approve", { gate: "landing" });
}

async function oneRun() {
  await call("run_start", { plan: { tasks: [{ id: "third", prompt: "Write third.txt" }] } });
  for (const gate of ["plan", "landing"]) {
    const { decision } = await call("run_wait", { timeoutMs: PATIENCE });
    assert.equal(decision.gate, gate);
    await call("approve", decision);
  }
  assert.equal((await call("run_control", { action: "resume" })).state, "landed");
  assert.equal((await call("run_report")).summary.tasks.done, 1);
}

async function theRest() {
  assert.equal((await call("run_check_suite", { suiteName: "quick" })).passed, true);
  assert.equal((await call("memory", { action: "read", section: "mission" })).content, null);
  await call("memory", { action: "append", section: "known-bugs", entry: { bug: "slow" } });
  assert.deepEqual((await call("memory", { action: "bundle", sections: ["known-bugs"] })).included, ["known-bugs"]);
  await call("specialist", { action: "generate", agentId: "db", role: "DBA", description: "SQL", systemPrompt: "Index." });
  assert.equal((await call("specialist", { action: "list" })).specialists[0].generatedByUs, true);
  assert.equal((await call("specialist", { action: "retire", agentId: "db" })).removed, true);
}

async function main() {
  let questions = 0;
  client.setRequestHandler(ElicitRequestSchema, () => {
    questions += 1;
    return { action: "accept", content: { approve: true } };
  });
  await client.connect(new StdioClientTransport({ command: process.argv[2], env: process.env }));
  try {
    for (const tool of (await client.listTools()).tools) uncalled.add(tool.name);
    for (const part of [oneWorker, oneBatch, oneRun, theRest]) await part();
  } finally {
    await client.close();
  }
  console.log(JSON.stringify({ uncalled: [...uncalled], questions }));
}

main();
