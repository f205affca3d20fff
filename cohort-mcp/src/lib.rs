//! An MCP server and CLI that runs coding agents in parallel and lands only checked work.
