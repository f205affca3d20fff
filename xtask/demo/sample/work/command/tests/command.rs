use std::process::Command;

#[test]
fn it_charts_its_arguments() {
    let mut tally = Command::new(env!("CARGO_BIN_EXE_tally"));
    let output = tally.args(["Tea and jam,", "tea"]).output().unwrap();
    assert_eq!(output.stdout, b"tea ##\njam #\n");
}
