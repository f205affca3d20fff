//! Holds the backend to Cohort's conformance kit.

use std::sync::Arc;

use cohort_worker::{
    Backend, Host,
    conformance::{self, Subject},
};
use echo_backend::EchoBackend;
use tempfile::TempDir;

struct Echo {
    scratch: TempDir,
}

impl Subject for Echo {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(EchoBackend::default())
    }

    fn host(&self) -> Host {
        Host::local(self.scratch.path(), [("PATH", "/usr/bin:/bin")])
    }

    fn reply(&self, text: &str) -> String {
        format!("echo {text}")
    }

    fn write(&self, file: &str, text: &str) -> String {
        format!("echo {text} > {file}")
    }

    fn hang(&self) -> String {
        "wait".into()
    }
}

#[tokio::test]
async fn passes_the_kit() {
    let scratch = TempDir::new().unwrap();
    conformance::check(&Echo { scratch }).await.unwrap();
}
