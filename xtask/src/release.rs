//! Prepares a release. Nothing leaves this machine without `--publish`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use cohort_testkit::repository;
use sha2::{Digest, Sha256};

use crate::{cargo, output, schema, target_dir};

const CURRENT_VERSION: &str = env!("CARGO_PKG_VERSION");
const PUBLISHED: &str = "--workspace --exclude xtask --exclude cohort-testkit --locked";
const BINARIES: [&str; 2] = ["cohort", "cohort-mcp"];
const DOCUMENTS: [&str; 3] = ["README.md", "CHANGELOG.md", "LICENSE"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The version to set, such as 1.2.3 [default: the current one]
    #[arg(value_parser = parse_version)]
    version: Option<String>,
    /// Then upload the crates. The version must be set and committed already
    #[arg(long)]
    publish: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let version = args.version.as_deref().unwrap_or(CURRENT_VERSION);
    let changelog = fs::read_to_string(repository().join("CHANGELOG.md"))
        .context("cannot read CHANGELOG.md")?;
    ensure!(
        describes(&changelog, version),
        "CHANGELOG.md says nothing of {version}. Add a section headed `## {version}`"
    );
    if args.publish {
        let mut status = Command::new("git");
        let changes = output(
            status
                .args(["status", "--porcelain"])
                .current_dir(repository()),
        )?;
        ensure!(
            version == CURRENT_VERSION && changes.is_empty(),
            "only a commit can be published. Run `cargo xtask release {version}`, commit, then add \
             --publish"
        );
    }
    set_version(version)?;
    crate::run(&mut cargo(&format!("package {PUBLISHED} --allow-dirty")))?;
    crate::run(&mut cargo("build --release --locked --package cohort-mcp"))?;

    let binaries = target_dir()?.join("release");
    let mode = if args.publish {
        schema::Mode::Check
    } else {
        schema::Mode::Write
    };
    schema::generate(&binaries, mode)?;

    let platform = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let name = format!("cohort-{version}-{}", platform.trim());
    let files = [
        &BINARIES.map(|it| binaries.join(it))[..],
        &DOCUMENTS.map(|it| repository().join(it)),
    ]
    .concat();
    let archive = archive(&files, &target_dir()?.join("dist"), &name)?;
    println!("Built {} and its .sha256.", archive.display());
    if args.publish {
        return crate::run(&mut cargo(&format!("publish {PUBLISHED} --no-verify")));
    }
    println!("Nothing was published. Commit, then run `cargo xtask release --publish`.");
    Ok(())
}

fn parse_version(text: &str) -> Result<String, String> {
    let (numbers, label) = text.split_once('-').unwrap_or((text, "0"));
    let is_number = |part: &str| part.parse::<u64>().is_ok_and(|it| it.to_string() == part);
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
    let parts = Vec::from_iter(numbers.split('.'));
    (parts.len() == 3 && parts.into_iter().all(is_number) && label.split('.').all(is_word))
        .then(|| text.to_owned())
        .ok_or("expected a version such as 1.2.3 or 1.2.3-rc.1".to_owned())
}

/// Whether `changelog` has a section for `version` with something in it.
fn describes(changelog: &str, version: &str) -> bool {
    changelog.split("\n## ").skip(1).any(|section| {
        let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
        let named = heading.split_whitespace().next().unwrap_or_default();
        named.trim_matches(['[', ']']) == version && !body.trim().is_empty()
    })
}

fn set_version(version: &str) -> Result<()> {
    let examples = crate::test::examples()?;
    for folder in examples.iter().map(PathBuf::as_path).chain([repository()]) {
        let path = folder.join("Cargo.toml");
        let manifest = fs::read_to_string(&path)?;
        let edited = with_version(&manifest, version);
        if edited != manifest {
            fs::write(path, edited)?;
        }
    }
    crate::run(&mut cargo("update --workspace --quiet"))
}

/// `manifest` with the workspace's version, and that of each Cohort dependency, replaced.
fn with_version(manifest: &str, version: &str) -> String {
    let mut is_in_workspace_package = false;
    let edit = |line: &str| {
        if line.starts_with('[') {
            is_in_workspace_package = line.trim() == "[workspace.package]";
        }
        let is_ours =
            line.starts_with("cohort-") || is_in_workspace_package && line.starts_with("version");
        let around = line
            .split_once("version = \"")
            .and_then(|(before, rest)| Some((before, rest.split_once('"')?.1)));
        match around {
            Some((before, after)) if is_ours => format!("{before}version = \"{version}\"{after}"),
            _ => line.to_owned(),
        }
    };
    manifest.split_inclusive('\n').map(edit).collect()
}

/// Packs `files` as `dist/NAME.tar.gz`, beside a checksum that `sha256sum --check` reads.
fn archive(files: &[PathBuf], dist: &Path, name: &str) -> Result<PathBuf> {
    let staging = tempfile::tempdir()?;
    let folder = staging.path().join(name);
    fs::create_dir(&folder)?;
    for file in files {
        fs::copy(file, folder.join(file.file_name().unwrap_or_default()))
            .with_context(|| format!("cannot copy {}", file.display()))?;
    }
    fs::create_dir_all(dist)?;
    let archive = dist.join(format!("{name}.tar.gz"));
    crate::run(
        Command::new("tar")
            .arg("-czf")
            .arg(&archive)
            .arg(name)
            .current_dir(&staging),
    )?;
    let checksum = Sha256::digest(fs::read(&archive)?);
    fs::write(
        archive.with_added_extension("sha256"),
        format!("{checksum:x}  {name}.tar.gz\n"),
    )?;
    Ok(archive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_set_on_the_workspace_and_its_crates_alone() {
        let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
        let edited = with_version(&manifest, "98.0.0");
        let changed = edited.lines().filter(|line| line.contains("98.0.0"));
        let ours = manifest
            .lines()
            .filter(|line| line.starts_with("cohort-") && line.contains("version"));
        assert_eq!(changed.count(), ours.count() + 1);
        assert!(edited.contains("\nversion = \"98.0.0\"\n"));
        assert_eq!(with_version(&edited, CURRENT_VERSION), manifest);
    }

    #[test]
    fn only_a_version_with_a_filled_section_can_be_released() {
        let changelog = "# Changelog\n\n## 2.0.0\n\n## [1.0.10] - today\n\n- A fix.\n";
        let described = ["1.0.10", "1.0.1", "2.0.0"].map(|it| describes(changelog, it));
        assert_eq!(described, [true, false, false]);
        let valid = ["1.2.3", "1.2.3-rc.1", "v1.2.3", "1.2", "1.02.3", "1.2.3-"]
            .map(|it| parse_version(it).is_ok());
        assert_eq!(valid, [true, true, false, false, false, false]);
    }

    #[test]
    fn the_archive_holds_its_files_and_matches_its_checksum() {
        let dist = tempfile::tempdir().unwrap();
        let archive = archive(&[repository().join("LICENSE")], dist.path(), "c-1.0").unwrap();
        let listing = output(Command::new("tar").arg("-tzf").arg(archive)).unwrap();
        assert_eq!(listing, "c-1.0/\nc-1.0/LICENSE\n");
        let mut verify = Command::new("sha256sum");
        output(
            verify
                .args(["--check", "c-1.0.tar.gz.sha256"])
                .current_dir(&dist),
        )
        .unwrap();
    }
}
