//! A port for each workspace, so that servers in two of them do not clash.

use std::net::{Ipv4Addr, TcpListener};

use super::Site;
use crate::{Engine, engine::lock, ids::digest};

/// Below the range that the system hands to outgoing connections.
const FIRST: u32 = 20_000;
const COUNT: u32 = 12_000;

impl Engine {
    /// Workspaces of one project get different ports in every process, since the port follows
    /// from the workspace. Only one that something else is listening on is passed over.
    pub(super) fn port(&self, site: &Site) -> u16 {
        let project = u32::from_str_radix(
            &digest(self.project().as_os_str().as_encoded_bytes())[..6],
            16,
        )
        .unwrap_or(0);
        let wanted = project + site.index * 3 + site.pool as u32;
        let candidates = (0..12).map(|step| (FIRST + (wanted + step * 999) % COUNT) as u16);
        let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        // Probing binds the port for a moment, so a workspace's port is probed only once.
        *lock(&self.0.ports)
            .entry(site.directory.clone())
            .or_insert_with(|| {
                candidates
                    .into_iter()
                    .find(is_free)
                    .unwrap_or((FIRST + wanted % COUNT) as u16)
            })
    }
}
