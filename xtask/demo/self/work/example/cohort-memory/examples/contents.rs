//! Prints the table of contents of the Markdown on standard input.

use std::io;

fn main() -> io::Result<()> {
    for (title, words) in cohort_memory::contents(&io::read_to_string(io::stdin())?) {
        println!("{title}: {words} words");
    }
    Ok(())
}
