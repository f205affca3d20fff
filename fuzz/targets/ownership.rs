//! Two ownership patterns and a path, a line each. Sets that share a path must overlap.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [ours, theirs, path] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let set = |pattern: &str| cohort_model::PathSet::new(&[pattern.to_owned()]);
    if let (Ok(ours), Ok(theirs)) = (set(ours), set(theirs)) {
        let overlap = ours.overlaps(&theirs);
        assert_eq!(overlap, theirs.overlaps(&ours));
        assert!(overlap || !(ours.contains(path) && theirs.contains(path)));
    }
});
