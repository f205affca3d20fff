//! Real processes under a real supervisor.

#[cfg(target_os = "linux")]
mod confined;
mod launch;
#[cfg(target_os = "linux")]
mod lifetime;
mod support;
#[cfg(target_os = "linux")]
mod systems;
mod tail;
