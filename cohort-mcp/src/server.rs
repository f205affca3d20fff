//! The MCP server: its tools, its prompt and what it says of itself.

use cohort_engine::{Engine, Supervision};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
        GetPromptResult, Implementation, ListPromptsResult, ListToolsResult,
        PaginatedRequestParams, Prompt, PromptArgument, PromptMessage, Role, ServerCapabilities,
        ServerConfig, Tool,
    },
    service::RequestContext,
};

use crate::{Builder, tools};

const INSTRUCTIONS: &str = "Cohort runs coding agents in parallel and lands only work that it has \
    checked. Call run_start with a plan or an objective, then run_wait. When that gives a \
    decision, show it to the user, call approve once they agree, and run_wait again. run_control \
    pauses, resumes, cancels or retries. The other tools are for scheduling workers by hand.";

const PROMPT: &str = "run";
const OBJECTIVE: &str = "objective";

/// Cohort's MCP server: an [`rmcp::ServerHandler`] over one project. Clones share everything.
#[derive(Clone)]
pub struct Cohort {
    pub(crate) engine: Engine,
    pub(crate) supervision: Supervision,
    pub(crate) is_in_print_mode: bool,
}

impl Cohort {
    /// Starts from the built-in parts.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The engine behind the tools. Await its [`shutdown`](Engine::shutdown) before the program
    /// ends.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A worker's own program starts this server too, from the project's committed settings. Its
    /// model is offered nothing: the tools would cost it tokens, and refuse it anyway.
    fn offer<T>(&self, item: T) -> Option<T> {
        (!self.engine.is_inside_workspace()).then_some(item)
    }
}

impl ServerHandler for Cohort {
    fn get_info(&self) -> ServerConfig {
        let info = ServerConfig::new(
            ServerCapabilities::builder()
                .enable_prompts()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new("cohort", env!("CARGO_PKG_VERSION")));
        match self.offer(INSTRUCTIONS) {
            Some(instructions) => info.with_instructions(instructions),
            None => info,
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.offer(tools::definitions()).unwrap_or_default(),
        ))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        tools::definition(name)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(tools::call(self, request, context).await)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let objective = PromptArgument::new(OBJECTIVE).with_description("What to achieve");
        let prompt = Prompt::new(
            PROMPT,
            Some("Lead a Cohort run from plan to landing"),
            Some(vec![objective]),
        );
        Ok(ListPromptsResult::with_all_items(Vec::from_iter(
            self.offer(prompt),
        )))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        if request.name != PROMPT {
            return Err(ErrorData::invalid_params(
                format!("the only prompt is `{PROMPT}`"),
                None,
            ));
        }
        let skill = cohort_cli::SKILL;
        let mut text = skill
            .split_once("\n---\n")
            .map_or(skill, |(_front_matter, body)| body)
            .trim()
            .to_owned();
        if let Some(objective) = request
            .arguments
            .as_ref()
            .and_then(|given| given.get(OBJECTIVE)?.as_str())
        {
            text += &format!("\n\nThe objective: {objective}");
        }
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).into())
    }
}
