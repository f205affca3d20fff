//! What `/proc` says of a process. One that has gone counts for nothing.

use std::{fs, path::PathBuf};

#[derive(Clone, Copy)]
pub(super) struct Process(pub(super) u32);

impl Process {
    /// This process and all below it.
    pub(super) fn tree(self) -> Vec<Self> {
        let lists: String = self.of_each_thread("children").collect();
        let children = lists.split_whitespace().filter_map(|id| id.parse().ok());
        let below = children.flat_map(|id| Self(id).tree());
        [self].into_iter().chain(below).collect()
    }

    pub(super) fn name(self) -> String {
        self.read("comm").trim_end().to_owned()
    }

    /// Proportional set size in MiB: a page that processes share is split among them.
    pub(super) fn pss(self) -> f64 {
        self.mebibytes("smaps_rollup", "Pss:")
    }

    pub(super) fn peak_rss(self) -> f64 {
        self.mebibytes("status", "VmHWM:")
    }

    /// The seconds of CPU that its living threads have used.
    pub(super) fn cpu_seconds(self) -> f64 {
        let nanoseconds = self.of_each_thread("schedstat").map(|it| first_number(&it));
        nanoseconds.sum::<f64>() / 1e9
    }

    fn mebibytes(self, file: &str, key: &str) -> f64 {
        let text = self.read(file);
        let value = text.lines().find_map(|line| line.strip_prefix(key));
        value.map_or(0.0, first_number) / 1024.0
    }

    fn of_each_thread(self, file: &str) -> impl Iterator<Item = String> {
        let threads = fs::read_dir(self.path("task"))
            .into_iter()
            .flatten()
            .flatten();
        threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
    }

    fn read(self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    fn path(self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0).into()
    }
}

fn first_number(text: &str) -> f64 {
    let word = text.split_whitespace().next();
    word.and_then(|word| word.parse().ok()).unwrap_or_default()
}
