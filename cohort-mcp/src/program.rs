//! The `cohort-mcp` process: its arguments, its signals and its end.

use std::{
    env,
    error::Error,
    io::{self, Write},
    process::ExitCode,
};

use rmcp::ServiceExt;

use crate::{Builder, Cohort};

pub(crate) fn block_on(program: impl Future<Output = ExitCode>) -> ExitCode {
    match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let code = runtime.block_on(program);
            // A read of stdin cannot be cancelled, and would hold up an ordinary drop.
            runtime.shutdown_background();
            code
        }
        Err(error) => fail(&error),
    }
}

pub(crate) async fn serve(builder: Builder) -> ExitCode {
    let _ = env::args_os();
    let served = async {
        let server = Cohort::embedded(builder.open()?);
        server
            .serve(rmcp::transport::stdio())
            .await?
            .waiting()
            .await?;
        Ok::<_, Box<dyn Error>>(ExitCode::SUCCESS)
    };
    served.await.unwrap_or_else(|error| fail(&*error))
}

fn fail(error: &dyn Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "cohort-mcp: {error}");
    ExitCode::FAILURE
}
