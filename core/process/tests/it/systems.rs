//! Runs the `confined` tests again, in a copy of this binary, as other systems would see them.

use std::{
    env, fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use cohort_process::{Confinement, Enforcement, enforcement};

use crate::support::{launcher, run, shell};

/// `wrapper` stands before the binary's name. Making up another system takes namespaces, so
/// where this one refuses them the tests can only run as they are.
async fn rerun(wrapper: &str, confinement: Confinement, expected: Enforcement) {
    let (wrapper, expected) = match enforcement() {
        Enforcement::Namespaces => (wrapper, expected),
        other => ("", other),
    };
    // Another user may have no way into the build folder.
    let folder = cohort_testkit::scratch();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let script =
        format!(r#"cp "$BINARY" tests && chmod 755 tests && {wrapper} ./tests confined::"#);
    let mut command = shell(folder.path(), &script);
    command.env.insert(
        "BINARY".into(),
        env::current_exe().unwrap().display().to_string(),
    );
    command
        .env
        .insert("EXPECTED_ENFORCEMENT".into(), format!("{expected:?}"));
    let (code, output) = run(&launcher(confinement), &command).await;
    assert!(
        code == Some(0) && output.contains("is_enforced ... ok"),
        "{output}"
    );
}

#[tokio::test]
async fn as_an_ordinary_user() {
    let is_root = fs::metadata("/proc/self").unwrap().uid() == 0;
    let wrapper = if is_root {
        "setpriv --reuid 4321 --regid 4321 --clear-groups"
    } else {
        ""
    };
    rerun(wrapper, Confinement::default(), Enforcement::Namespaces).await;
}

#[tokio::test]
async fn as_the_root_of_a_rootless_container() {
    rerun(
        "unshare -Ur",
        Confinement::default(),
        Enforcement::Namespaces,
    )
    .await;
}

#[tokio::test]
async fn as_a_root_that_may_not_mount() {
    let wrapper = "unshare -Ur setpriv --bounding-set -sys_admin";
    rerun(wrapper, Confinement::default(), Enforcement::Namespaces).await;
}

#[tokio::test]
async fn where_namespaces_are_refused() {
    // The limit is that of the new namespace, and ends with it.
    let wrapper =
        r#"unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"' -"#;
    rerun(wrapper, Confinement::default(), Enforcement::Landlock).await;
}

#[tokio::test]
async fn under_another_cohort() {
    let outer = Confinement {
        read_only: vec!["/etc".into()],
        ..Confinement::default()
    };
    rerun("", outer, Enforcement::Namespaces).await;
}
