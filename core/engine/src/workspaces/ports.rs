//! A port for each workspace, so that servers in two of them do not clash.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::Mutex,
};

use cohort_model::digest;

use super::Workspace;
use crate::system::lock;

/// Below the range that the system hands to outgoing connections.
const FIRST: u32 = 20_000;
const COUNT: u32 = 12_000;

/// Probing binds a port for a moment, so each workspace's is probed only once.
static GIVEN: Mutex<BTreeMap<PathBuf, u16>> = Mutex::new(BTreeMap::new());

/// Workspaces of one project get different ports in every process, since the port follows from the
/// workspace. Only one that something else is listening on is passed over.
pub(super) fn port(project: &Path, workspace: &Workspace) -> u16 {
    let project = u32::from_str_radix(&digest(project.as_os_str().as_encoded_bytes())[..6], 16);
    let wanted = project.unwrap_or(0) + workspace.index * 3 + workspace.pool as u32;
    let candidate = |step: u32| (FIRST + (wanted + step * 999) % COUNT) as u16;
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let probe = || (0..12).map(candidate).find(is_free).unwrap_or(candidate(0));
    *lock(&GIVEN)
        .entry(workspace.directory.clone())
        .or_insert_with(probe)
}
