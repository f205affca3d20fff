//! Codex's set-up. It runs commands and MCP tools without asking, so a hook of its own puts each
//! one to the policy.

use std::{fs, io, net::Ipv4Addr, path::PathBuf, time::Duration};

use cohort_worker::{Account, Command, Host, clock::timeout};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use toml_edit::DocumentMut;

use super::{
    connection::{Connection, Incoming, Mailbox},
    failure::Fault,
    policy::Policy,
};
use crate::{
    json::{self, text},
    process::variable,
};

const KEY_PROVIDER: &str = "cohort-openai-key";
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

/// What a trial start showed that later ones need.
#[derive(Debug, Clone, Default)]
pub(super) struct Setup {
    pub(super) hook_trust: Option<HookTrust>,
    /// The variable with the key to use, if Codex has no login.
    pub(super) key_variable: Option<&'static str>,
}

/// Where Codex keeps its user's config, login and sessions.
pub(super) fn home(host: &Host) -> Option<PathBuf> {
    let default = || Some(PathBuf::from(variable(host, "HOME")?).join(".codex"));
    variable(host, "CODEX_HOME")
        .map(PathBuf::from)
        .or_else(default)
}

/// Codex describes a ChatGPT login only while it can reach OpenAI.
pub(super) fn stored_login(host: &Host) -> Option<Account> {
    let login = json::read(&home(host)?.join("auth.json"))?;
    login["tokens"]
        .is_object()
        .then(|| Account::subscription("ChatGPT"))
}

pub(super) fn key_variable(host: &Host) -> Option<&'static str> {
    let mut names = ["CODEX_API_KEY", "OPENAI_API_KEY"].into_iter();
    names.find(|name| variable(host, name).is_some())
}

/// Sets up this one process, with the hook, leaving the user's files alone.
pub(super) fn configure(command: &mut Command, host: &Host, policy: &Policy, setup: &Setup) {
    let users = home(host).and_then(|home| fs::read_to_string(home.join("config.toml")).ok());
    let users: DocumentMut = users.and_then(|text| text.parse().ok()).unwrap_or_default();
    let inherited = host.launcher.var("CODEX_CONFIG");
    let mut config: Value = inherited
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    // A login shell would replace the PATH that has the project's tools.
    *entry(&mut config, "allow_login_shell") = false.into();
    *entry(&mut config, "features.hooks") = true.into();
    // The hook refuses the servers that a project or a plugin adds.
    let servers = users.get("mcp_servers").and_then(|it| it.as_table_like());
    for (name, _) in servers.iter().flat_map(|it| it.iter()) {
        if !policy.mcp_servers().iter().any(|it| it == name) {
            *entry(entry(entry(&mut config, "mcp_servers"), name), "enabled") = false.into();
        }
    }
    // ACP's `authenticate` would store the key as the user's login. A provider only names it.
    if let Some(key) = setup.key_variable {
        let url = users
            .get("openai_base_url")
            .and_then(|it| it.as_str().map(str::to_owned));
        let url = url.or_else(|| variable(host, "OPENAI_BASE_URL"));
        *entry(&mut config, "model_provider") = KEY_PROVIDER.into();
        *entry(entry(&mut config, "model_providers"), KEY_PROVIDER) = json!({
            "name": "OpenAI", "env_key": key, "wire_api": "responses",
            "base_url": url.as_deref().unwrap_or("https://api.openai.com/v1"),
        });
    }
    let hooks = entry(&mut config, "hooks");
    let before_tools = entry(hooks, "PreToolUse");
    let mut groups = before_tools.as_array().cloned().unwrap_or_default();
    let tools = "^(Bash|mcp__.*|.*_mcp_resource.*)$";
    groups.push(json!({"matcher": tools, "hooks": [{"type": "command", "command": HOOK}]}));
    *before_tools = groups.into();
    if let Some(HookTrust { key, hash }) = &setup.hook_trust {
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
    let (tool, input) = (text(&question["tool_name"]), &question["tool_input"]);
    let verdict = match (tool, input["command"].as_str(), input["server"].as_str()) {
        ("Bash", command, _) => policy.check_command(command.ok_or(io::ErrorKind::InvalidData)?),
        _ if tool.starts_with("mcp__") => policy.check_mcp_tool(tool),
        (_, _, Some(server)) => policy.check_mcp_tool(&format!("mcp__{server}__{tool}")),
        _ => Ok(()),
    };
    let Err(refusal) = verdict else {
        return stream.write_all(b"allowed\n").await;
    };
    let line = format!("{}\n", refusal.replace('\n', " "));
    let _ = mailbox.send(Incoming::Refused(refusal));
    stream.write_all(line.as_bytes()).await
}
