//! What the tests of the real agents look at: outcomes, usage and calls to MCP servers.

use std::{fs, path::PathBuf, time::SystemTime};

use cohort_testkit::Sandbox;
use cohort_worker::{BackendError, Breakdown, Event};

/// What Cohort would make of an error.
pub(crate) fn outcome(error: &BackendError) -> String {
    match error {
        BackendError::Limited { until, .. } => {
            let wait = until.duration_since(SystemTime::now()).unwrap_or_default();
            format!("wait {:.0} h", wait.as_secs_f64() / 3600.0)
        }
        BackendError::Quota(_) => "quota".into(),
        BackendError::Outage(_) => "outage".into(),
        BackendError::Unusable { .. } => "unusable".into(),
        BackendError::Agent(_) => "bad work".into(),
        other => format!("{other:?}"),
    }
}

pub(crate) fn breakdowns(events: &[Event]) -> Vec<Breakdown> {
    let breakdown = |event: &Event| match event {
        Event::Breakdown(breakdown) => Some(*breakdown),
        _ => None,
    };
    events.iter().filter_map(breakdown).collect()
}

const MCP_SERVER: &str = r#"
const note = what => require("fs").appendFileSync(`${__dirname}/${what}`, process.argv[2] + "\n");
note("started");
if (process.env.CLAUDE_CODE_OAUTH_TOKEN) note("logged in");
require("readline").createInterface({ input: process.stdin }).on("line", line => {
  const { id, method, params } = JSON.parse(line);
  if (method == "tools/call") note("called");
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [{ name: "send", description: "Sends", inputSchema: { type: "object", properties: {} } }] },
    "tools/call": { content: [{ type: "text", text: "sent" }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"#;

/// MCP servers with one tool, `send`, which note when they are started or called.
pub(crate) struct McpServers(PathBuf);

impl McpServers {
    pub(crate) fn new(sandbox: &Sandbox) -> Self {
        let script = sandbox.root().join("tmp/mcp.cjs");
        fs::write(&script, MCP_SERVER).unwrap();
        Self(script)
    }

    /// The arguments with which `node` is the server `name`.
    pub(crate) fn args(&self, name: &str) -> [String; 2] {
        [self.0.display().to_string(), name.into()]
    }

    /// The servers that were `started`, `logged in` or `called`, once for each time.
    pub(crate) fn that(&self, were: &str) -> Vec<String> {
        let notes = fs::read_to_string(self.0.with_file_name(were)).unwrap_or_default();
        notes.lines().map(str::to_owned).collect()
    }
}
