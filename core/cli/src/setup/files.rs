//! Files that `init` works out in full before it writes any.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::error::{CliError, Result};

/// A file of the project, and the text that it should have.
pub(super) struct Draft {
    /// Its path from the project.
    pub(super) name: String,
    pub(super) text: String,
    path: PathBuf,
    stored: Option<String>,
}

impl Draft {
    /// The file as it is. A missing one is empty.
    pub(super) fn read(project: &Path, name: &str) -> Result<Self> {
        let path = project.join(name);
        let stored = match fs::read_to_string(&path) {
            Ok(text) => Some(text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                return Err(CliError::rejected(format_args!(
                    "cannot read {name}: {error}. It must be a readable UTF-8 file"
                )));
            }
        };
        Ok(Self {
            name: name.to_owned(),
            text: stored.clone().unwrap_or_default(),
            path,
            stored,
        })
    }

    /// Gives the file this text, unless it exists.
    pub(super) fn or_create(self, text: impl Into<String>) -> Self {
        let text = self.stored.clone().unwrap_or_else(|| text.into());
        Self { text, ..self }
    }

    pub(super) fn stored(&self) -> &str {
        self.stored.as_deref().unwrap_or_default()
    }

    pub(super) fn is_new(&self) -> bool {
        self.stored.is_none()
    }

    pub(super) fn is_changed(&self) -> bool {
        self.stored.as_ref() != Some(&self.text)
    }

    /// Replaces the file in one step. It keeps its mode, and a link to it stays a link.
    pub(super) fn save(&self) -> Result<()> {
        self.write()
            .map_err(|error| CliError::failed(format_args!("cannot write {}: {error}", self.name)))
    }

    fn write(&self) -> io::Result<()> {
        let path = if self.path.is_symlink() {
            self.path.canonicalize()?
        } else {
            self.path.clone()
        };
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let kept = fs::metadata(&path).ok().map(|file| file.permissions());
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        if let Some(mode) = kept {
            file.as_file().set_permissions(mode)?;
        }
        file.write_all(self.text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    }
}
