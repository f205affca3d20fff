//! Codex runs commands without asking, so a hook of its own puts each one to the policy.

use std::{io, net::Ipv4Addr, time::Duration};

use cohort_worker::{Command, Host, clock::timeout};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{
    connection::{Connection, Incoming, Mailbox},
    failure::Fault,
    policy::Policy,
};

const PORT_VARIABLE: &str = "COHORT_COMMAND_GATE";
const MAX_QUESTION_BYTES: u64 = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Exit code 2 blocks the command, so a hook that fails for any reason allows nothing.
const HOOK: &str = "bash -c 'exec 3<>/dev/tcp/127.0.0.1/$COHORT_COMMAND_GATE && { cat; echo; } >&3 \
    && read -r answer <&3 && echo \"$answer\" >&2 && [ \"$answer\" = allowed ]' || exit 2";

/// What Codex needs in its config to run the hook, and no other that its user has not approved.
#[derive(Debug, Clone)]
pub(super) struct HookTrust {
    key: String,
    hash: String,
}

/// Sets up this one process, with the hook, leaving the user's files alone.
pub(super) fn configure(command: &mut Command, host: &Host, trust: Option<&HookTrust>) {
    let inherited = host.launcher.var("CODEX_CONFIG");
    let mut config: Value = inherited
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    // A login shell would replace the PATH that has the project's tools.
    *entry(&mut config, "allow_login_shell") = false.into();
    *entry(&mut config, "features.hooks") = true.into();
    let hooks = entry(&mut config, "hooks");
    let before_tools = entry(hooks, "PreToolUse");
    let mut groups = before_tools.as_array().cloned().unwrap_or_default();
    groups.push(json!({"matcher": "Bash", "hooks": [{"type": "command", "command": HOOK}]}));
    *before_tools = groups.into();
    if let Some(HookTrust { key, hash }) = trust {
        *entry(entry(hooks, "state"), key) = json!({"trusted_hash": hash});
    }
    command
        .env
        .insert("CODEX_CONFIG".into(), config.to_string());
}

fn entry<'a>(table: &'a mut Value, key: &str) -> &'a mut Value {
    if !table.is_object() {
        *table = json!({});
    }
    &mut table[key]
}

/// Asks a Codex that was started with the hook how it identifies it.
pub(super) async fn hook_trust(
    connection: &mut Connection,
    host: &Host,
) -> Result<Option<HookTrust>, Fault> {
    let listed = connection
        .call_optional("_codex/hooks/list", json!({"cwd": host.scratch}))
        .await?;
    let mut hooks = listed["hooks"].as_array().into_iter().flatten();
    Ok(hooks.find(|hook| hook["command"] == HOOK).and_then(|hook| {
        Some(HookTrust {
            key: hook["key"].as_str()?.into(),
            hash: hook["currentHash"].as_str()?.into(),
        })
    }))
}

/// Answers the hook of `command` on a loopback port, until the result is dropped.
pub(super) async fn serve_hook(
    command: &mut Command,
    policy: &Policy,
    mailbox: &Mailbox,
) -> io::Result<JoinSet<()>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    command.env.insert(PORT_VARIABLE.into(), port.to_string());
    let (policy, mailbox) = (policy.clone(), mailbox.clone());
    let mut server = JoinSet::new();
    server.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (policy, mailbox) = (policy.clone(), mailbox.clone());
            tokio::spawn(timeout(TIMEOUT, answer(stream, policy, mailbox)));
        }
    });
    Ok(server)
}

async fn answer(mut stream: TcpStream, policy: Policy, mailbox: Mailbox) -> io::Result<()> {
    let mut question = String::new();
    BufReader::new((&mut stream).take(MAX_QUESTION_BYTES))
        .read_line(&mut question)
        .await?;
    let question: Value = question.parse()?;
    let command = question["tool_input"]["command"]
        .as_str()
        .ok_or(io::ErrorKind::InvalidData)?;
    let Err(refusal) = policy.check_command(command) else {
        return stream.write_all(b"allowed\n").await;
    };
    let line = format!("{}\n", refusal.replace('\n', " "));
    let _ = mailbox.send(Incoming::Refused(refusal));
    stream.write_all(line.as_bytes()).await
}
