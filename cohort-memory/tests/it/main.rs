//! Memory through its public API, over real files.

mod bundles;
mod files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cohort_memory::{FileStore, Memory};
use serde_json::Value;
use tempfile::TempDir;

struct Scratch {
    memory: Memory,
    dir: PathBuf,
    _root: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let dir = root.path().join(".cohort/memory");
        Self {
            memory: open(&dir),
            dir,
            _root: root,
        }
    }

    /// Saves a file as another program would have.
    fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(&self.dir).unwrap();
        std::fs::write(self.dir.join(name), content).unwrap();
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap()
    }
}

fn open(dir: &Path) -> Memory {
    Memory::new(
        Arc::new(FileStore::new(dir)),
        &["notes".into(), "alpha".into()],
    )
    .unwrap()
}

fn append(memory: &Memory, section: &str, entry: Value) {
    memory
        .append(section, serde_json::from_value(entry).unwrap())
        .unwrap();
}

fn entries(memory: &Memory, section: &str) -> Vec<Value> {
    let log = memory.read(section).unwrap().unwrap();
    log.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
