//! Which folders each agent asks to have open.

use std::fs;

use cohort_backends::{AcpBackend, CommandBackend};
use cohort_worker::{Backend, LocalLauncher};
use tempfile::TempDir;

/// The folders of `backend`, in a home folder that has `files` and logins for two clouds.
fn folders(backend: &dyn Backend, env: &[(&str, &str)], files: &[(&str, &str)]) -> String {
    let home = TempDir::new().unwrap();
    let logins = [(".aws/credentials", ""), (".config/gcloud/adc.json", "")];
    for (file, text) in logins.iter().chain(files) {
        let path = home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let home = home.path().to_str().unwrap();
    let launcher = LocalLauncher::new(env.iter().copied().chain([("HOME", home)]));
    let folders = backend.state_folders(&launcher);
    let shown = folders
        .iter()
        .map(|it| it.to_str().unwrap().replace(home, "~"));
    let mut shown = Vec::from_iter(shown);
    shown.dedup();
    shown.join(" ")
}

#[test]
fn a_clouds_login_is_the_agents_own_only_if_it_is_set_to_use_that_cloud() {
    let [claude, codex, gemini] =
        ["claude", "codex", "gemini"].map(|it| AcpBackend::preset(it).unwrap());
    let unrelated = [("AWS_PROFILE", "work"), ("CLAUDE_CODE_USE_BEDROCK", "0")];
    assert_eq!(folders(&claude, &unrelated, &[]), "~/.claude");
    let bedrock = [("CLAUDE_CODE_USE_BEDROCK", "1")];
    assert_eq!(folders(&claude, &bedrock, &[]), "~/.aws ~/.claude");
    assert_eq!(
        folders(&codex, &[bedrock[0], ("CODEX_HOME", "/own")], &[]),
        "/own"
    );
    let vertex = [(".gemini/settings.json", r#"{"selectedType": "vertex-ai"}"#)];
    assert_eq!(folders(&gemini, &[], &vertex), "~/.config/gcloud ~/.gemini");
}

#[test]
fn a_command_gets_the_state_of_the_agent_that_it_names() {
    let files = [(".aider/history", ""), (".bash/aliases", "")];
    for (words, expected) in [
        (&["/opt/bin/aider", "--yes"][..], "~/.aider"),
        (&["bash", "-c", "codex exec -"], "~/.codex"),
        (&["bash", "agent.sh"], ""),
    ] {
        let backend = CommandBackend::new(words.iter().map(|it| (*it).to_owned()).collect());
        assert_eq!(folders(&backend, &[], &files), expected);
    }
}
