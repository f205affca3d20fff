//! What a session may do, and the answers that stand in for a person's.
//!
//! The rules go on the session. There they override every agent's, and their denies reach
//! sub-agents, which an agent's own do not. The last rule that matches wins.

use cohort_worker::{
    Access, AgentDefinition, BackendError, PermissionAction,
    PermissionAction::{Allow, Ask, Deny},
    SessionSpec,
    text::matches,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::Client;
use crate::json::{items, members, text};

const READING: [&str; 3] = ["read", "grep", "glob"];
const EDITING: [&str; 4] = ["write", "edit", "patch", "apply_patch"];

/// Tools that wait for a person.
const INTERACTIVE: [&str; 3] = ["question", "plan_enter", "plan_exit"];

const NOBODY: &str = "Nobody is here to answer or approve. Use your own judgement and go on \
    without this, inside your working directory.";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Rule {
    permission: String,
    pattern: String,
    action: PermissionAction,
}

impl Rule {
    fn new(permission: &str, pattern: &str, action: PermissionAction) -> Self {
        let (permission, pattern) = (permission.into(), pattern.into());
        Self {
            permission,
            pattern,
            action,
        }
    }
}

pub(super) async fn session_rules(
    client: &Client,
    spec: &SessionSpec,
) -> Result<Vec<Rule>, BackendError> {
    let mut rules = spec.agent.as_ref().map(agent_rules).unwrap_or_default();
    if spec.role.access() == Access::ReadOnly || spec.host.access == Access::ReadOnly {
        // Files that the user or the agent file keeps from being read stay so.
        let limits = configured_rules(client).await?.into_iter().chain(rules);
        let limits = limits.filter(|rule| READING.contains(&rule.permission.as_str()));
        rules = vec![Rule::new("*", "*", Deny)];
        rules.extend(READING.map(|tool| Rule::new(tool, "*", Allow)));
        rules.extend(limits);
        return Ok(rules);
    }
    // File tools run in the server, which can write to every workspace. OpenCode hides a tool only
    // if its last rule denies everything, so such a rule stays last.
    let mut on_edits = rules
        .iter()
        .filter(|it| ["edit", "*"].contains(&&*it.permission));
    if !on_edits
        .next_back()
        .is_some_and(|it| it.pattern == "*" && it.action == Deny)
    {
        rules.push(Rule::new("edit", "../*", Deny));
    }
    rules.extend(INTERACTIVE.map(|tool| Rule::new(tool, "*", Deny)));
    let denied = spec.denied_commands.iter().flat_map(|it| spellings(it));
    rules.extend(denied.map(|pattern| Rule::new("bash", &pattern, Deny)));
    Ok(rules)
}

fn agent_rules(agent: &AgentDefinition) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (tool, enabled) in agent.other.get("tools").into_iter().flat_map(members) {
        let tool = if EDITING.contains(&tool.as_str()) {
            "edit"
        } else {
            tool
        };
        rules.push(Rule::new(
            tool,
            "*",
            if *enabled == true { Allow } else { Deny },
        ));
    }
    let action = |value| PermissionAction::deserialize(value).unwrap_or(Deny);
    for (key, value) in &agent.permission {
        if value.is_object() {
            rules.extend(members(value).map(|(pattern, it)| Rule::new(key, pattern, action(it))));
            continue;
        }
        // A flat map mixes tools with command patterns. Neither matches as the other kind.
        if !key.contains(' ') {
            rules.push(Rule::new(key, "*", action(value)));
        }
        if key != "*" {
            rules.push(Rule::new("bash", key, action(value)));
        }
    }
    rules
}

/// OpenCode matches a command's text, so `git push*` alone would miss `A=1 git -C . push`.
fn spellings(pattern: &str) -> Vec<String> {
    let mut forms = vec![pattern.to_owned()];
    if let Some((program, rest)) = pattern.split_once(' ') {
        let between = ["  ", " -C * ", " -c * ", " --*=* "];
        forms.extend(between.map(|between| format!("{program}{between}{rest}")));
    }
    let before = ["", "env ", "command ", "exec ", "sudo ", "/*/", "*sh -c ?"];
    let spelled = forms
        .iter()
        .flat_map(|form| before.map(|it| format!("{it}{form}")));
    spelled.chain([format!("*=* {pattern}")]).collect()
}

/// OpenCode's default rules followed by the user's.
async fn configured_rules(client: &Client) -> Result<Vec<Rule>, BackendError> {
    let agents = client.get("/agent").await?;
    let named = |name: &str| items(&agents).iter().find(|agent| agent["name"] == name);
    let agent = named("build").or(items(&agents).first());
    let rules = agent.and_then(|agent| Vec::deserialize(&agent["permission"]).ok());
    Ok(rules.unwrap_or_default())
}

/// Answers a request that `tool` made, and describes it if it was refused.
///
/// Handing over the work is consent to a rule that asks about every use of a tool. A rule that
/// singles out files or commands, such as `.env`, wants a person, and so does an edit outside
/// the workspace, or a command there that Cohort does not confine.
pub(super) async fn answer(
    client: &Client,
    spec: &SessionSpec,
    request: &Value,
    tool: &str,
) -> Result<Option<String>, BackendError> {
    let permission = text(&request["permission"]);
    let subjects: Vec<_> = items(&request["patterns"]).iter().map(text).collect();
    let mut rules = configured_rules(client).await?;
    rules.extend(spec.agent.iter().flat_map(agent_rules));
    let singled_out = rules.iter().any(|rule| {
        (rule.action == Ask && rule.pattern != "*" && rule.permission == permission)
            && subjects.iter().any(|it| matches(&rule.pattern, it))
    });
    let may_leave = !EDITING.contains(&tool) && (tool != "bash" || spec.host.launcher.confines());
    let refused = singled_out || (permission == "external_directory" && !may_leave);
    // A refusal with no message would end the turn, and `always` would override other denies.
    let reply = match refused {
        true => json!({"reply": "reject", "message": NOBODY}),
        false => json!({"reply": "once"}),
    };
    let path = format!("/permission/{}/reply", text(&request["id"]));
    // One refusal settles the session's other requests too, which are then no longer known.
    let _ = client.post(&path, reply).await;
    Ok(refused.then(|| format!("refused {permission}: {}", subjects.join(", "))))
}

/// Answers questions from a sub-agent or plugin that got past the rules.
pub(super) async fn answer_questions(client: &Client, request: &Value) -> Result<(), BackendError> {
    let answers = vec![[NOBODY]; items(&request["questions"]).len()];
    let path = format!("/question/{}/reply", text(&request["id"]));
    client
        .post(&path, json!({"answers": answers}))
        .await
        .map(drop)
}
