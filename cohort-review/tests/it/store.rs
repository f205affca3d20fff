use std::{fs, thread};

use cohort_review::{FileVerdictStore, Review, ReviewError, Verdict, VerdictStore};
use tempfile::TempDir;

use crate::review;

#[test]
fn reading_and_refusals_create_nothing() {
    let folder = TempDir::new().unwrap();
    let store = FileVerdictStore::new(folder.path().join("reviews"));
    let review = review("style", Verdict::Pass, None);
    assert_eq!(store.reviews("run", &review.task_id).unwrap(), []);
    assert!(matches!(
        store.record("../run", &review),
        Err(ReviewError::InvalidRun(_))
    ));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn reviews_come_back_in_the_order_recorded_whatever_the_clock_says() {
    let folder = TempDir::new().unwrap();
    let store = FileVerdictStore::new(folder.path());
    let reviews: Vec<_> = (0..12)
        .rev()
        .map(|at| Review {
            at,
            ..review(&format!("r{at}"), Verdict::Pass, None)
        })
        .collect();
    let paths: Vec<_> = reviews
        .iter()
        .map(|review| store.record("run", review).unwrap())
        .collect();

    assert!(paths[11].ends_with("/run/task-1/11-r0.json"));
    assert_eq!(store.reviews("run", &reviews[0].task_id).unwrap(), reviews);
    assert_eq!(store.reviews("other", &reviews[0].task_id).unwrap(), []);
}

#[test]
fn racing_writers_lose_nothing_and_agree_on_the_order() {
    let folder = TempDir::new().unwrap();
    let task = "task-1".parse().unwrap();
    let store = || FileVerdictStore::new(folder.path());
    let write = |id| {
        let review = review(id, Verdict::Pass, None);
        let record_and_read = |_| {
            store().record("run", &review).unwrap();
            store().reviews("run", &task).unwrap()
        };
        (0..8).map(record_and_read).collect::<Vec<_>>()
    };
    let seen = thread::scope(|scope| {
        let writers = ["a", "a", "b", "c"].map(|id| scope.spawn(move || write(id)));
        writers.map(|writer| writer.join().unwrap()).concat()
    });
    let all = store().reviews("run", &task).unwrap();
    assert_eq!(all.len(), 32);
    assert!(seen.iter().all(|earlier| all.starts_with(earlier)));
}

#[test]
fn a_stray_file_is_ignored_but_a_damaged_review_is_an_error() {
    let folder = TempDir::new().unwrap();
    let store = FileVerdictStore::new(folder.path());
    let review = review("security", Verdict::Block, None);
    let path = store.record("run", &review).unwrap();
    fs::write(folder.path().join("run/task-1/.tmp123"), "{").unwrap();
    assert_eq!(store.reviews("run", &review.task_id).unwrap().len(), 1);

    fs::write(&path, "{").unwrap();
    assert!(
        store
            .reviews("run", &review.task_id)
            .unwrap_err()
            .to_string()
            .contains(&path)
    );
}
