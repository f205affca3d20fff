#![doc = include_str!("../README.md")]

mod dialect;
mod mcp;
mod model;
mod process;
mod project;
mod request;
mod response;
mod sandbox;
mod tools;
mod wait;

pub use mcp::McpClient;
pub use model::ScriptedModel;
pub use process::{Background, Ran, output};
pub use project::{Project, awaiting};
pub use request::Request;
pub use response::Response;
pub use sandbox::Sandbox;
pub use tools::{repository, runners_path, search_path, tool, tools_dir};
pub use wait::{TimeLimit, eventually, in_time, patience, scratch, set_patience, wait_until};
