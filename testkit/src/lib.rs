#![doc = include_str!("../README.md")]

mod dialect;
mod mcp;
mod model;
mod project;
mod request;
mod response;
mod sandbox;
mod tools;
mod wait;

pub use mcp::McpClient;
pub use model::ScriptedModel;
pub use project::{Background, Project, Ran};
pub use request::Request;
pub use response::Response;
pub use sandbox::Sandbox;
pub use tools::{repository, search_path, tool, tools_dir};
pub use wait::{eventually, wait_until};
