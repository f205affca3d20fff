//! A connection to the server that leaves the client's own JSON work out of the time.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, ChildStdout, Stdio},
};

use anyhow::{Context, Result};
use cohort_testkit::{Background, Project};
use serde_json::{Value, json};

use super::timed;

pub(super) struct Wire {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    pub(super) server: Background,
    last_id: u64,
}

impl Wire {
    pub(super) fn connect(project: &Project) -> Result<Self> {
        let mut command = project.mcp_command();
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut wire = Self {
            input: server.stdin.take().context("no input")?,
            output: BufReader::new(server.stdout.take().context("no output")?),
            server: Background(server),
            last_id: 0,
        };
        let client = json!({"name": "bench", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        wire.request("initialize", hello)?;
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        wire.input.write_all(format!("{ready}\n").as_bytes())?;
        Ok(wire)
    }

    /// The reply, and the seconds from the request's first byte to the reply's last.
    pub(super) fn request(&mut self, method: &str, params: Value) -> Result<(Value, f64)> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let (request, mut reply) = (format!("{request}\n"), String::new());
        let (outcome, seconds) = timed(|| {
            self.input.write_all(request.as_bytes())?;
            self.output.read_line(&mut reply)
        });
        outcome?;
        Ok((reply.parse()?, seconds))
    }
}
