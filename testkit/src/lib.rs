#![doc = include_str!("../README.md")]

mod dialect;
mod model;
mod request;
mod response;
mod sandbox;
mod tools;
mod wait;

pub use model::ScriptedModel;
pub use request::Request;
pub use response::Response;
pub use sandbox::Sandbox;
pub use tools::{repository, search_path, tool, tools_dir};
pub use wait::{eventually, wait_until};
