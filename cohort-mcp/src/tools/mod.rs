//! The tools. Each is a struct of arguments, whose doc comment is its description.

mod approve;
mod batches;
mod inspect;
mod memory;
mod plans;
mod proposal;
mod report;
mod reviews;
mod runs;
mod specialists;
mod wait;
mod workers;

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
};

use cohort_engine::{Engine, Page, Run};
use cohort_report::next;
use cohort_worker::WorkerId;
use rmcp::{
    RoleServer,
    model::{
        self, CallToolRequestParams, CallToolResponse, CallToolResult, InputResponses, JsonObject,
        ToolAnnotations,
    },
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Cohort, arguments, bounds,
    error::{Result, ToolError},
    schema,
};

static TOOLS: [Entry; 22] = [
    Entry::of::<runs::RunStart>(),
    Entry::of::<wait::RunWait>(),
    Entry::of::<approve::Approve>(),
    Entry::of::<runs::RunControl>(),
    Entry::of::<workers::SpawnWorker>(),
    Entry::of::<inspect::WorkerStatus>(),
    Entry::of::<inspect::ListWorkers>(),
    Entry::of::<inspect::StreamWorkerLog>(),
    Entry::of::<workers::AbortWorker>(),
    Entry::of::<inspect::CollectWorker>(),
    Entry::of::<workers::VerifyWorker>(),
    Entry::of::<workers::FinalizeWorker>(),
    Entry::of::<plans::PlanSubmit>(),
    Entry::of::<batches::NextBatch>(),
    Entry::of::<batches::BatchStatus>(),
    Entry::of::<batches::IntegrateBatch>(),
    Entry::of::<batches::RunCheckSuite>(),
    Entry::of::<memory::Memory>(),
    Entry::of::<plans::ReplanRecord>(),
    Entry::of::<reviews::ReviewVerdict>(),
    Entry::of::<specialists::Specialist>(),
    Entry::of::<report::RunReport>(),
];

trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const EFFECT: Effect;
    type Reply: Serialize + JsonSchema;

    fn run(self, call: &Call) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// The most that a tool does, which hosts use to decide when to ask.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// It adds to Cohort's records.
    Records,
    /// It replaces or ends something.
    Replaces,
    /// It starts agents or commands, or moves a branch.
    Runs,
}

/// One call of a tool, apart from its arguments.
pub(crate) struct Call {
    pub(crate) server: Cohort,
    pub(crate) context: RequestContext<RoleServer>,
    /// What the host brings back after it was told to ask a person.
    pub(crate) answers: InputResponses,
    pub(crate) request_state: Option<String>,
}

impl Call {
    fn engine(&self) -> &Engine {
        self.server.engine()
    }

    /// What the host should do next about `run`.
    fn next(&self, run: &Run) -> Result<String> {
        let status = self.engine().status(Some(&run.id), Page::first(0))?;
        Ok(next::for_host(run, &status))
    }

    /// Starts a supervisor, if `run` has work to do.
    async fn supervise(&self, run: &Run) -> Result<()> {
        Ok(self.server.supervision.start(self.engine(), run).await?)
    }
}

type Answer = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

struct Entry {
    name: &'static str,
    define: fn() -> model::Tool,
    definition: OnceLock<model::Tool>,
    answer: fn(&'static JsonObject, JsonObject, Call) -> Answer,
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            define: define::<T>,
            definition: OnceLock::new(),
            answer: |schema, given, call| {
                Box::pin(async move {
                    let tool: T = arguments::parse(T::NAME, schema, given)?;
                    Ok(json!(tool.run(&call).await?))
                })
            },
        }
    }

    fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().find(|entry| entry.name == name)
    }

    fn definition(&self) -> &model::Tool {
        self.definition.get_or_init(self.define)
    }
}

fn define<T: Tool>() -> model::Tool {
    let mut input = schema::input::<T>();
    let description = input.shift_remove("description").unwrap_or_default();
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(matches!(T::EFFECT, Effect::Replaces | Effect::Runs))
        .open_world(T::EFFECT == Effect::Runs);
    model::Tool::new(
        T::NAME,
        description.as_str().unwrap_or_default().to_owned(),
        input,
    )
    .with_raw_output_schema(Arc::new(schema::output::<T::Reply>()))
    .with_annotations(annotations)
}

/// Every tool's name, description, annotations and schemas, as the result of `tools/list`.
pub fn tool_schemas() -> Value {
    json!({"tools": definitions()})
}

pub(crate) fn definitions() -> Vec<model::Tool> {
    TOOLS
        .iter()
        .map(|entry| entry.definition().clone())
        .collect()
}

pub(crate) fn definition(name: &str) -> Option<model::Tool> {
    Entry::named(name).map(|entry| entry.definition().clone())
}

pub(crate) async fn call(
    server: &Cohort,
    request: CallToolRequestParams,
    context: RequestContext<RoleServer>,
) -> CallToolResponse {
    let Some(entry) = Entry::named(&request.name) else {
        return ToolError::Arguments(format!("Tool {} not found", request.name)).into_response();
    };
    let given = request.arguments.unwrap_or_default();
    let worker: Option<WorkerId> = given
        .get("workerId")
        .and_then(|id| id.as_str()?.parse().ok());
    let call = Call {
        server: server.clone(),
        context,
        answers: request.input_responses.unwrap_or_default(),
        request_state: request.request_state,
    };
    // In a task of its own, a change is carried through even if the client drops the call.
    let task = tokio::spawn((entry.answer)(
        &entry.definition().input_schema,
        given,
        call,
    ));
    match (task.await.unwrap_or_else(|panic| Err(panic.into())), worker) {
        (Ok(reply), _) => CallToolResult::structured(bounds::fit(reply)).into(),
        (Err(error), Some(worker)) => error.about(&worker, server.engine()).into_response(),
        (Err(error), None) => error.into_response(),
    }
}
