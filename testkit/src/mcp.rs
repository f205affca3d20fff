//! A small MCP client over stdio, which shows replies exactly as they were sent.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Instant,
};

use serde_json::{Value, json};

use crate::{Background, patience, wait_until};

/// A server and the pipes to it. Dropping this kills the server, as a crash would.
pub struct McpClient {
    /// The server's process.
    pub server: Background,
    input: Option<ChildStdin>,
    output: Receiver<Value>,
    last_id: u64,
}

impl McpClient {
    /// Starts a server, and sends it nothing.
    pub fn start(mut command: Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("a server that can be started");
        let lines = BufReader::new(server.stdout.take().expect("a piped output")).lines();
        let (sender, output) = channel();
        thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| {
                sender.send(serde_json::from_str(&line).expect("only JSON on a server's output"))
            })
        });
        Self {
            input: server.stdin.take(),
            server: Background(server),
            output,
            last_id: 0,
        }
    }

    /// Starts a server and shakes hands, as a client with no optional capabilities.
    pub fn connect(command: Command) -> Self {
        let mut client = Self::start(command);
        client.initialize(json!({}));
        client
    }

    /// Does the 2025-11-25 handshake, and gives the server's half.
    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let hello = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": capabilities,
            "clientInfo": {"name": "test", "version": "1"},
        });
        let reply = self.request("initialize", hello);
        self.send(json!({"method": "notifications/initialized"}));
        reply["result"].clone()
    }

    /// Sends one JSON-RPC message.
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let input = self.input.as_mut().expect("an open connection");
        input
            .write_all(format!("{message}\n").as_bytes())
            .expect("a server that is listening");
    }

    /// The server's next message, of any kind.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.output
            .recv_timeout(patience())
            .expect("a message from the server")
    }

    /// Sends a request without waiting for its reply, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The whole reply to request `id`. Other messages before it are passed over.
    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < patience(), "no reply to request {id}");
            let message = self.receive();
            if message["id"] == id && message.get("method").is_none() {
                return message;
            }
        }
    }

    /// Sends a request and gives the whole reply.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply(id)
    }

    /// Calls a tool and gives its text as JSON: `Err` if it is marked as an error.
    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .ok_or_else(|| reply["error"].clone())?;
        let body = serde_json::from_str(text).unwrap_or_else(|_| json!(text));
        if reply["result"]["isError"] == true {
            Err(body)
        } else {
            Ok(body)
        }
    }

    /// Calls a tool that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        match self.try_call(tool, arguments) {
            Ok(result) => result,
            Err(error) => panic!("{tool} failed: {error:#}"),
        }
    }

    /// Calls a tool that must refuse, and gives its refusal.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        match self.try_call(tool, arguments) {
            Ok(result) => panic!("{tool} did not refuse: {result:#}"),
            Err(error) => error,
        }
    }

    /// Waits until a worker's turn is over, and gives the worker.
    pub fn await_worker(&mut self, id: &Value) -> Value {
        const WORKING: [&str; 5] = [
            "created",
            "worktree_provisioning",
            "worktree_ready",
            "session_starting",
            "running",
        ];
        let mut worker = Value::Null;
        wait_until("the worker's turn to end", || {
            worker = self.call("worker_status", json!({"workerId": id}))["worker"].take();
            WORKING.iter().all(|state| worker["state"] != *state)
        });
        worker
    }

    /// Closes the server's input, as a host that exits does, and waits for it to end.
    pub fn close(mut self) {
        self.input = None;
        self.server.wait();
    }
}
