//! A runner that fails a check at its first failing command, and shows each command that it runs.

use std::{env, sync::Arc, time::Duration};

use cohort_checks::{
    Check, CheckError, CheckRunner, Execution, LocalLauncher, Place, ShellRunner, async_trait,
    run_check,
};

struct StrictShell;

#[async_trait]
impl CheckRunner for StrictShell {
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError> {
        let strict = Check {
            command: format!("set -eux\n{}", check.command),
            ..check.clone()
        };
        ShellRunner.run(&strict, place).await
    }
}

#[tokio::main]
async fn main() -> Result<(), CheckError> {
    let place = Place {
        directory: env::temp_dir(),
        env: [].into(),
        launcher: Arc::new(LocalLauncher::new(env::vars())),
    };
    let check = Check {
        name: "careless".into(),
        command: "false; echo all is well".into(),
        timeout: Duration::from_secs(60),
        retries: 0,
    };
    let result = run_check(&StrictShell, &check, &place).await?;
    println!("passed: {}\n{}", result.passed, result.output_excerpt);
    Ok(())
}
