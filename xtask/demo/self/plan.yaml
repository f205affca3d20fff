objective: Give cohort-memory a table of contents for its Markdown sections
tasks:
  - id: headings
    title: Find the headings of a text
    fileOwnership: [cohort-memory/src/headings.rs, cohort-memory/src/lib.rs]
    prompt: >-
      Add cohort-memory/src/headings.rs with `pub fn heading(line: &str) -> Option<&str>`, the title
      of a Markdown heading line. Export it from lib.rs, and test it in the new file.
  - id: words
    title: Count the words of a text
    fileOwnership: [cohort-memory/src/words.rs, cohort-memory/src/lib.rs]
    prompt: >-
      Add cohort-memory/src/words.rs with `pub fn count_words(text: &str) -> usize`. Bullets and
      other bare punctuation are not words. Export it from lib.rs, and test it in the new file.
  - id: contents
    title: List a text's headings with their sizes
    dependsOn: [headings, words]
    fileOwnership: [cohort-memory/src/contents.rs, cohort-memory/src/lib.rs]
    prompt: >-
      Add cohort-memory/src/contents.rs with `pub fn contents(text: &str) -> Vec<(&str, usize)>`:
      each heading, and the number of words in all the lines under it. Export it from lib.rs, and
      test it in the new file.
  - id: example
    title: Add an example that prints a table of contents
    dependsOn: [contents]
    fileOwnership: [cohort-memory/examples/contents.rs]
    prompt: Add cohort-memory/examples/contents.rs, which prints the contents of its standard input.
  - id: guide
    title: Document the table of contents
    dependsOn: [contents]
    fileOwnership: [cohort-memory/README.md]
    prompt: End cohort-memory/README.md with a short section on `contents`, with a Rust example.
