//! A project's folder of agent files.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{AgentDefinition, AgentFileError, MAX_FILE_BYTES, Specialist};

const MAX_ID_BYTES: usize = 64;

/// The agent files of a project, below `.opencode/agent/` or else `.opencode/agents/`.
#[derive(Debug, Clone)]
pub struct AgentFiles {
    folders: [PathBuf; 2],
}

/// One file in [`AgentFiles::list`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentEntry {
    /// The file's path below the agent folder, without `.md`.
    pub id: String,
    /// The file, in whichever of the two folders has it.
    pub path: PathBuf,
    /// The `role` in its front matter.
    pub role: Option<String>,
    /// Whether Cohort wrote it, and so may retire it.
    pub generated: bool,
    /// Why it cannot be loaded, if so.
    pub problem: Option<String>,
}

impl AgentFiles {
    /// Names the folders. It touches nothing.
    pub fn new(project_dir: impl AsRef<Path>) -> Self {
        let root = project_dir.as_ref().join(".opencode");
        Self {
            folders: [root.join("agent"), root.join("agents")],
        }
    }

    /// Reads the agent with this id, if it has a file. `team/db.md` has the id `team/db`, and is
    /// also found as `db` unless another file has that name.
    pub fn load(&self, id: &str) -> Result<Option<AgentDefinition>, AgentFileError> {
        self.find_anywhere(id)?
            .map(|path| read(id, &path))
            .transpose()
    }

    /// Every agent file, by id. A broken file is listed with its problem and hides no other.
    pub fn list(&self) -> Result<Vec<AgentEntry>, AgentFileError> {
        let ids = self.ids()?;
        let entries = ids.into_iter().filter_map(|id| {
            let path = self.find(&id).ok()??;
            let (agent, problem) = match read(&id, &path) {
                Ok(agent) => (agent, None),
                Err(error) => (AgentDefinition::default(), Some(error.to_string())),
            };
            Some(AgentEntry {
                id,
                path,
                role: agent.role,
                generated: agent.generated,
                problem,
            })
        });
        Ok(entries.collect())
    }

    /// Writes a specialist's file, whose last rules deny the `denied` command patterns.
    ///
    /// It never replaces a file, and refuses once `cap` generated files exist.
    pub fn generate(
        &self,
        spec: &Specialist,
        denied: &[String],
        cap: usize,
    ) -> Result<PathBuf, AgentFileError> {
        let text = spec.render(denied)?;
        let folder = &self.folders[0];
        fs::create_dir_all(folder).map_err(at(folder))?;
        // Other processes count and write too.
        let lock = File::open(folder).map_err(at(folder))?;
        lock.lock().map_err(at(folder))?;
        if let Some(path) = self.find(&spec.id)? {
            return Err(AgentFileError::Exists(path));
        }
        if self.list()?.iter().filter(|entry| entry.generated).count() >= cap {
            return Err(AgentFileError::CapReached(cap));
        }
        let path = folder.join(format!("{}.md", spec.id));
        create(&path, &text).map_err(at(&path))?;
        Ok(path)
    }

    /// Removes a generated file and says whether it did. A hand-written file stays.
    pub fn retire(&self, id: &str) -> Result<bool, AgentFileError> {
        match self.find(id)? {
            Some(path) if read(id, &path)?.generated => {
                fs::remove_file(&path).map_err(at(&path))?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// The path of each `.md` file below its agent folder, without the extension.
    fn ids(&self) -> Result<BTreeSet<String>, AgentFileError> {
        let mut ids = BTreeSet::new();
        let mut folders = Vec::from_iter(self.folders.clone().map(|it| (it, String::new())));
        while let Some((folder, prefix)) = folders.pop() {
            // The limit on an id's length also ends a loop of links.
            if !folder.is_dir() || prefix.len() >= MAX_ID_BYTES {
                continue;
            }
            for entry in fs::read_dir(&folder).map_err(at(&folder))? {
                let entry = entry.map_err(at(&folder))?;
                let name = format!("{prefix}{}", entry.file_name().display());
                ids.extend(name.strip_suffix(".md").map(str::to_owned));
                folders.push((entry.path(), name + "/"));
            }
        }
        Ok(ids)
    }

    /// Like [`find`](Self::find), but a bare name also finds the only such file in a sub-folder.
    fn find_anywhere(&self, id: &str) -> Result<Option<PathBuf>, AgentFileError> {
        if let Some(path) = self.find(id)? {
            return Ok(Some(path));
        }
        let mut nested = self.ids()?;
        nested.retain(|it| it.ends_with(&format!("/{id}")));
        match Vec::from_iter(nested).as_slice() {
            [] => Ok(None),
            [only] => self.find(only),
            several => {
                let problem = format!("it could be any of {}; name one", several.join(", "));
                Err(AgentFileError::invalid(id, problem))
            }
        }
    }

    fn find(&self, id: &str) -> Result<Option<PathBuf>, AgentFileError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let is_name = |it: &str| !it.is_empty() && !it.starts_with('.') && it.chars().all(allowed);
        if id.len() > MAX_ID_BYTES || !id.split('/').all(is_name) {
            return Err(AgentFileError::InvalidId(crate::text::head(id, 80)));
        }
        let name = format!("{id}.md");
        let mut paths = self.folders.iter().map(|folder| folder.join(&name));
        Ok(paths.find(|path| path.is_file()))
    }
}

/// The file appears whole, since other processes may be reading the folder.
fn create(path: &Path, text: &str) -> io::Result<()> {
    let file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(path.with_file_name(""))?;
    fs::write(&file, text)?;
    Ok(file.into_temp_path().persist(path)?)
}

fn read(id: &str, path: &Path) -> Result<AgentDefinition, AgentFileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(at(path))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(AgentFileError::too_large(id));
    }
    let text = str::from_utf8(&bytes)
        .map_err(|_| AgentFileError::invalid(id, "it is not UTF-8; save it in that encoding"))?;
    AgentDefinition::parse(id, text)
}

fn at(path: &Path) -> impl Fn(io::Error) -> AgentFileError {
    move |source| AgentFileError::Io {
        path: path.to_owned(),
        source,
    }
}
