#[test]
fn bars_line_up() {
    let counts = [("tea".to_owned(), 3), ("scones".to_owned(), 1)];
    assert_eq!(tally::chart::draw(&counts), "tea    ###\nscones #\n");
}
