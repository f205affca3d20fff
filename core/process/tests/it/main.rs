//! Real processes under a real launcher.

#[cfg(all(target_os = "linux", feature = "full-tests"))]
mod confined;
mod launch;
#[cfg(all(target_os = "linux", feature = "full-tests"))]
mod lifetime;
mod support;
#[cfg(all(target_os = "linux", feature = "full-tests"))]
mod systems;
