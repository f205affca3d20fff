//! The manual tools, called over stdio as a host calls them.

mod answers;
mod checkout;
mod checks;
mod config;
mod contract;
mod crashes;
mod gates;
mod host;
mod lost_work;
#[cfg(feature = "full-tests")]
mod models;
mod pipeline;
mod servers;
#[cfg(feature = "full-tests")]
mod spending;
