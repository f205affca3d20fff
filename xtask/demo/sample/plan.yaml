objective: Build tally, which charts the most frequent words of a text
tasks:
  - id: words
    title: Split text into words
    fileOwnership: [src/words.rs, tests/words.rs]
    prompt: >-
      In src/words.rs add `pub fn split(text: &str) -> Vec<String>`. A word is a run of letters and
      digits, in lower case. Test it in tests/words.rs.
  - id: common
    title: Recognise common words
    fileOwnership: [src/common.rs, tests/common.rs]
    prompt: >-
      In src/common.rs add `pub fn is_common(word: &str) -> bool` for a short list of English words
      such as "the" and "and". Test it in tests/common.rs.
  - id: chart
    title: Draw counts as bars
    fileOwnership: [src/chart.rs, tests/chart.rs]
    prompt: >-
      In src/chart.rs add `pub fn draw(counts: &[(String, usize)]) -> String`: a line for each word,
      padded to the longest, then a space and one # for each use. Test it in tests/chart.rs.
  - id: rank
    title: Rank words by frequency
    dependsOn: [words, common]
    fileOwnership: [src/rank.rs, tests/rank.rs]
    prompt: >-
      In src/rank.rs add `pub fn rank(text: &str) -> Vec<(String, usize)>`, which counts the words
      that are not common. The most frequent come first, and ties are in alphabetical order. Test it
      in tests/rank.rs.
  - id: command
    title: Add the tally command
    dependsOn: [rank, chart]
    fileOwnership: [src/main.rs, tests/command.rs]
    prompt: >-
      Add src/main.rs, which charts the ten most frequent words of its arguments. Test the binary in
      tests/command.rs.
  - id: readme
    title: Explain how to use tally
    dependsOn: [command]
    fileOwnership: [README.md]
    prompt: Write a short README.md with one example of the command and its output.
