use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{Kind, Lines, MemoryStore, Section};

/// The most that is held in memory for one file, or for one line of a log.
const MAX_READ_MIB: usize = 64;
const CHUNK_BYTES: usize = 32 << 10;

/// Sections as plain files in one folder: `<name>.md`, `<name>.json` and `<name>.jsonl`.
///
/// Any number of processes may share the folder.
#[derive(Debug, Clone)]
pub struct FileStore {
    dir: PathBuf,
}

impl FileStore {
    /// A store in `dir`. If that is missing at the first write, it is made, and git ignores it.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Runs `action` on a section's path, and names the path in any error.
    fn at<T>(
        &self,
        section: &Section,
        action: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let extension = match section.kind() {
            Kind::Text => "md",
            Kind::Json => "json",
            Kind::Log => "jsonl",
        };
        let path = self.dir.join(section.name()).with_extension(extension);
        action(&path)
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    fn if_present<T>(
        &self,
        section: &Section,
        read: impl FnOnce(File) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        self.at(section, |path| match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => read(file?).map(Some),
        })
    }

    /// The folder appears by a rename, so that no crash can leave it without its `.gitignore`.
    fn ensure_dir(&self) -> io::Result<()> {
        if self.dir.is_dir() {
            return Ok(());
        }
        let parent = self.dir.parent().unwrap_or(&self.dir);
        fs::create_dir_all(parent)?;
        let mut staged = tempfile::tempdir_in(parent)?;
        fs::write(staged.path().join(".gitignore"), "*\n")?;
        let renamed = fs::rename(staged.path(), &self.dir);
        staged.disable_cleanup(renamed.is_ok());
        // Another writer may have got there first.
        renamed.or_else(|error| {
            if self.dir.is_dir() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }
}

impl MemoryStore for FileStore {
    fn read(&self, section: &Section) -> io::Result<Option<String>> {
        self.read_start(section, usize::MAX)
    }

    fn overwrite(&self, section: &Section, content: &str) -> io::Result<()> {
        self.at(section, |path| {
            self.ensure_dir()?;
            let permissions =
                fs::metadata(path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
            let mut staged = tempfile::Builder::new()
                .permissions(permissions)
                .tempfile_in(&self.dir)?;
            staged.write_all(content.as_bytes())?;
            staged.as_file().sync_data()?;
            staged.persist(path)?;
            Ok(())
        })
    }

    fn append(&self, section: &Section, entry: &str) -> io::Result<()> {
        self.at(section, |path| {
            self.ensure_dir()?;
            let mut log = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            log.lock()?;
            let mut last = *b"\n";
            if let Some(at) = log.metadata()?.len().checked_sub(1) {
                log.read_exact_at(&mut last, at)?;
            }
            // A crash or an editor may have left the last line open.
            let close = if &last == b"\n" { "" } else { "\n" };
            log.write_all(format!("{close}{entry}\n").as_bytes())?;
            // Closing alone would leave the lock with any child that is being forked just now.
            log.unlock()
        })
    }

    fn read_start(&self, section: &Section, bytes: usize) -> io::Result<Option<String>> {
        self.if_present(section, |file| {
            let wanted = file.metadata()?.len().min(bytes as u64);
            check_size(wanted)?;
            let mut start = Vec::new();
            file.take(wanted).read_to_end(&mut start)?;
            Ok(String::from_utf8_lossy(&start).into_owned())
        })
    }

    fn newest_first(&self, section: &Section) -> io::Result<Option<Lines<'_>>> {
        self.if_present(section, |file| {
            let mut lines = Backwards {
                unread: file.metadata()?.len(),
                file,
                pending: Vec::new(),
            };
            Ok(Box::new(std::iter::from_fn(move || lines.previous().transpose())) as Lines<'_>)
        })
    }
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > (MAX_READ_MIB << 20) as u64 {
        let problem = format!(
            "over the limit of {MAX_READ_MIB} MiB for one read; shorten the file, or ask for a \
             bundle"
        );
        return Err(io::Error::new(ErrorKind::FileTooLarge, problem));
    }
    Ok(())
}

/// Reads a file's lines from its end.
struct Backwards {
    file: File,
    /// The bytes before `pending`.
    unread: u64,
    pending: Vec<u8>,
}

impl Backwards {
    fn previous(&mut self) -> io::Result<Option<String>> {
        loop {
            let line_break = self.pending.iter().rposition(|byte| *byte == b'\n');
            if line_break.is_some() || (self.unread == 0 && !self.pending.is_empty()) {
                let line =
                    String::from_utf8_lossy(&self.pending[line_break.map_or(0, |at| at + 1)..])
                        .into_owned();
                self.pending.truncate(line_break.unwrap_or(0));
                return Ok(Some(line));
            }
            if self.unread == 0 {
                return Ok(None);
            }
            check_size(self.pending.len() as u64)?;
            // Doubling keeps a very long line linear.
            let size = self.unread.min(self.pending.len().max(CHUNK_BYTES) as u64);
            self.unread -= size;
            let mut chunk = vec![0; size as usize];
            self.file.read_exact_at(&mut chunk, self.unread)?;
            chunk.append(&mut self.pending);
            self.pending = chunk;
        }
    }
}
