//! Bringing what an earlier release stored up to date. Released migrations never change.

use std::{fs, path::Path};

use cohort_config::{Config, Env};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{DATABASE, Json, Tx};
use crate::{
    error::{At, EngineError, Result, not_now},
    locks::is_locked,
    settings::Settings,
    system::{children, copy_folder},
};

/// Takes the format one version further.
type Migration = fn(&Tx, Option<&Settings>) -> Result<()>;

const MIGRATIONS: [Migration; 2] = [
    |tx, _| Ok(tx.connection.execute_batch(include_str!("schema-1.sql"))?),
    to_format_2,
];

/// `settings` are the project's. A store that belongs to none has nothing to convert.
pub(super) fn migrate(connection: &mut Connection, settings: Option<&Settings>) -> Result<()> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let pending = MIGRATIONS.get(version as usize..);
    for (migration, reached) in pending
        .ok_or(EngineError::NewerState)?
        .iter()
        .zip(version + 1..)
    {
        let transaction = connection.transaction()?;
        migration(
            &Tx {
                connection: &transaction,
                now: 0,
            },
            settings,
        )?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Moves the state out of the checkout. The database comes last, so a move that is cut short starts
/// over.
pub(super) fn move_state(from: &Path, to: &Path) -> Result<()> {
    if children(&from.join("locks")).any(|path| is_locked(&path)) {
        let cause =
            "an earlier release of Cohort is at work on this project. Let it end, or stop it";
        return Err(not_now(cause, None));
    }
    let (reviews, log) = (from.join("reviews"), format!("{DATABASE}-wal"));
    if reviews.exists() {
        copy_folder(&reviews, &to.join("reviews"), &|link| link).at(&reviews)?;
    }
    if from.join(&log).exists() {
        fs::copy(from.join(&log), to.join(&log)).at(from)?;
    }
    let draft = to.join("moving");
    fs::copy(from.join(DATABASE), &draft).at(from)?;
    fs::File::open(&draft)
        .and_then(|file| file.sync_all())
        .at(to)?;
    fs::rename(&draft, to.join(DATABASE)).at(to)?;
    for name in [
        DATABASE,
        &log,
        &format!("{DATABASE}-shm"),
        "reviews",
        "locks",
    ] {
        cohort_git::remove_all(&from.join(name))?;
    }
    Ok(())
}

fn to_format_2(tx: &Tx, settings: Option<&Settings>) -> Result<()> {
    tx.connection.execute_batch(include_str!("schema-2.sql"))?;
    let Some(settings) = settings else {
        return Ok(());
    };
    // Format 1 took caps, gates and backends from the project's config at each step.
    let sql = "UPDATE run_inputs SET settings = ?1 WHERE run IN
               (SELECT id FROM runs WHERE data ->> '$.state.state' NOT IN ('landed', 'cancelled'))";
    tx.execute(sql, [Json(settings.config.snapshot())])?;
    let rewrite = |table: &str, beside: &str, convert: &dyn Fn(&mut Value, Value) -> Result<()>| {
        let sql = format!("SELECT seq, data, coalesce(({beside}), 'null') FROM {table}");
        let rows = tx.rows(&sql, [], |row| {
            Ok((row.get::<_, i64>(0)?, row.get(1)?, row.get(2)?))
        })?;
        rows.into_iter()
            .try_for_each(|(seq, Json(mut record), Json(beside))| {
                convert(&mut record, beside)?;
                tx.execute(
                    &format!("UPDATE {table} SET data = ?2 WHERE seq = ?1"),
                    (seq, Json(record)),
                )
            })
    };
    let config = "SELECT settings FROM run_inputs WHERE run = runs.id";
    rewrite("runs", config, &|run, config| {
        convert_run(run, &config["orchestrator"], &settings.env)
    })?;
    let change = "SELECT data -> 'judgeChange' FROM tasks
                  WHERE run = workers.run AND id = workers.data ->> 'task'";
    rewrite("workers", change, &|worker, change| {
        convert_worker(tx, worker, change)
    })?;
    rewrite("tasks", "NULL", &|task, _| {
        if task["status"] == "done" {
            (task["proof"], task["mergedAt"]) = (json!("unknown"), task["updatedAt"].clone());
        }
        let reason = task["reason"].as_str().unwrap_or_default();
        task["state"] = match task["status"].as_str().unwrap_or_default() {
            "done" => json!({"done": task["commit"]}),
            "blocked" if task["held"] == true => json!({"held": reason}),
            "failed" if task["wantsReplan"] == true => json!({"replannable": reason}),
            status @ ("blocked" | "failed" | "replaced") => json!({status: reason}),
            status => json!(status),
        };
        Ok(())
    })
}

fn convert_run(run: &mut Value, stored: &Value, env: &Env) -> Result<()> {
    let resolve = |orchestrator| {
        let files = json!({"orchestrator": orchestrator, "models": {}, "agents": {}, "memory": {}, "providers": {}});
        Config::from_snapshot(&files, env).map(|config| config.orchestrator)
    };
    let own = json!({"budget": stored["budget"], "humanGates": stored["humanGates"]});
    // A cap may name a variable that is no longer set.
    let config = resolve(own).or_else(|_| resolve(json!({})))?;
    (run["caps"], run["gates"]) = (json!(config.budget), json!(config.human_gates));
    (run["configVersion"], run["rewrittenTests"]) = (json!(0), run["rewrittenJudges"].take());
    Ok(())
}

fn convert_worker(tx: &Tx, worker: &mut Value, change: Value) -> Result<()> {
    let old = worker.clone();
    let (name, data) = match old["state"]
        .as_object()
        .and_then(|state| state.iter().next())
    {
        Some((name, data)) => (name.as_str(), data),
        None => (old["state"].as_str().unwrap_or_default(), &Value::Null),
    };
    let turn = json!({
        "feedback": old["feedback"], "isBehind": old["isBehind"],
        "used": old["turn"], "isReserved": old["hasReservation"],
    });
    let feedback = old["feedback"].as_str().or(data["message"].as_str());
    let state = match name {
        "created" | "running" => json!({"working": [name, turn]}),
        "worktree_provisioning" => json!({"working": ["provisioning", turn]}),
        "worktree_ready" => json!({"working": ["ready", turn]}),
        "session_starting" => json!({"working": ["opening", turn]}),
        "orphaned" => json!({"interrupted": turn}),
        "verified" => json!({"verified": old["queue"]}),
        "verification_failed" => json!({"refused": [data, turn]}),
        "failed" | "timeout" | "aborted" => json!({"ended": [name, data, feedback]}),
        _ => old["state"].clone(),
    };
    let base = json!({"commit": old["start"], "conflicts": old["conflicts"]});
    worker["attempt"] =
        json!({"base": base, "commit": old["work"], "state": state, "turns": old["turns"]});
    let (desk, commit) = (&old["desk"], &old["work"]["id"]);
    worker["session"] = json!(
        old["session"]
            .is_string()
            .then_some([&old["backend"], &old["session"]])
    );
    worker["workspace"] = json!(
        desk.is_object()
            .then(|| json!({"index": desk["slot"], "files": desk["state"]}))
    );
    let change = Some(change).filter(|change| commit.is_string() && change["commit"] == *commit);
    if change.is_none() && !matches!(name, "verified" | "merged") {
        return Ok(());
    }
    let evidence = json!({
        "commit": commit, "scope": {"Ok": null},
        "checks": {"Ok": old["passedChecks"]}, "tests": {"Ok": change},
        "proof": {"Ok": "unknown"},
    });
    tx.execute(
        "INSERT INTO evidence VALUES (?1, ?2, ?3)",
        (old["id"].as_str(), commit.as_str(), Json(evidence)),
    )
}
