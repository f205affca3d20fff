//! Tells keys from ordinary settings.

use std::{fs, path::Path};

use cohort_config::Env;

/// A larger file is data, not settings.
const LARGEST_FILE: u64 = 1 << 20;

/// The endings of a file that shows which settings there are.
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

const KEY_WORDS: &str =
    "KEY APIKEY TOKEN SECRET PASSWORD PASSWD PASS PWD PASSPHRASE CREDENTIAL CREDENTIALS PAT";

/// A name that ends so says something about a key, as `TOKEN_TTL` does.
const SETTING_WORDS: &str = "TTL EXPIRY EXPIRES EXPIRATION LIFETIME TIMEOUT AGE LENGTH SIZE LIMIT \
    ALGORITHM TYPE NAME HEADER PREFIX FILE PATH DIR ENDPOINT ISSUER AUDIENCE REGION VERSION";

/// A value with one of these in its name may look random, and is meant to be seen.
const PUBLIC_WORDS: &str = "ID PUBLIC PUBLISHABLE SHA COMMIT ADDRESS";

const UNITS: &str = "ms s sec secs seconds m min mins minutes h hours d days weeks months years";

/// The assignments in the checkout's untracked `.env` files, but for those that a template beside
/// them has too.
pub(crate) fn env_files(project: &Path, env: &Env) -> Vec<String> {
    let read = |path: &Path| {
        let is_small = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
        let bytes = is_small.then(|| fs::read(path).ok()).flatten();
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    let mut assignments = Vec::new();
    let untracked = cohort_git::find_root(project)
        .and_then(|root| cohort_git::untracked_files(&root, env).ok());
    for path in untracked.unwrap_or_default() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_env = name.starts_with(".env") || name.ends_with(".env");
        if !is_env || TEMPLATES.iter().any(|ending| name.ends_with(ending)) {
            continue;
        }
        let templates = TEMPLATES.map(|it| read(&path.with_file_name(format!(".env.{it}"))));
        let shown = || templates.iter().flat_map(|it| it.lines()).map(assignment);
        let is_private =
            |line: &&str| line.contains('=') && !shown().any(|it| it == assignment(line));
        assignments.extend(read(&path).lines().filter(is_private).map(str::to_owned));
    }
    assignments
}

/// A line of a settings file as a name and a value. A line with no name is all value.
pub(super) fn assignment(line: &str) -> (&str, &str) {
    let is_value = |rest: &str| !rest.trim_matches('=').is_empty();
    let Some((name, rest)) = line.split_once('=').filter(|(_, rest)| is_value(rest)) else {
        let value = if line.starts_with('#') { "" } else { line };
        return ("COPIED_FILE", value.trim());
    };
    let rest = rest.trim();
    let value = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].split(quote).next(),
        _ => rest.split(" #").next().map(str::trim_end),
    };
    let name = name.trim_start_matches('#').trim();
    (name.trim_start_matches("export "), value.unwrap_or(rest))
}

/// `POSTGRES_PASSWORD=postgres` must not rewrite a task that speaks of Postgres.
pub(super) fn is_unguessable(value: &str) -> bool {
    value.len() >= 16 || mixes_letters_and_digits(value)
}

pub(super) fn looks_like_key(name: &str, value: &str) -> bool {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_duration = unit != value && is_one_of(UNITS, unit.trim());
    let is_reference = value.starts_with('/') || value.starts_with("${");
    name.split('_').any(|word| is_one_of(KEY_WORDS, word))
        && !is_setting(name)
        && !is_duration
        && !is_reference
}

/// Whether a value looks like a key whatever its name: it has a long run of letters and digits.
pub(super) fn is_random(name: &str, value: &str) -> bool {
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= 20 && mixes_letters_and_digits(run))
        && !is_setting(name)
        && !name.split('_').any(|word| is_one_of(PUBLIC_WORDS, word))
}

/// The passwords in the URLs and connection strings that `value` holds.
pub(super) fn passwords_in(value: &str) -> impl Iterator<Item = &str> {
    let in_authorities = value.split("://").skip(1).filter_map(|rest| {
        let (user, _) = rest.split(['/', ' ']).next()?.rsplit_once('@')?;
        let password = user.split_once(':').map(|(_, password)| password);
        // A forge takes a token in place of the user's name.
        password.or(is_random("", user).then_some(user))
    });
    let in_parameters = value.split(['?', '&', ';', ' ']).filter_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        looks_like_key(name, value).then_some(value)
    });
    let passwords = in_authorities.chain(in_parameters);
    passwords.filter(|password| !password.starts_with('$'))
}

fn is_setting(name: &str) -> bool {
    let last = name.trim_end_matches("_IN").rsplit('_').next();
    last.is_some_and(|word| is_one_of(SETTING_WORDS, word))
        || name.starts_with("GIT_CONFIG_")
        || ["TOKEN_URL", "TOKEN_URI", "PUBLIC_KEY", "PUBLISHABLE_KEY"]
            .iter()
            .any(|it| name.ends_with(it))
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn mixes_letters_and_digits(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_about_a_key_are_no_keys() {
        let is_key = |line| looks_like_key(assignment(line).0, assignment(line).1);
        for line in [
            "API_KEY=abc12345",
            "export DB_PASS='a b c 1'",
            "SECRET_KEY_BASE=abc12345",
        ] {
            assert!(is_key(line), "{line}");
        }
        for line in [
            "REFRESH_TOKEN=15minutes",
            "JWT_SECRET_EXPIRES_IN=2 weeks and 1 day",
            "OAUTH_TOKEN_URL=https://example.invalid/v2/token",
            "TLS_KEY=/etc/tls/key1.pem",
            "API_KEY=${OTHER_KEY_1}",
        ] {
            assert!(!is_key(line), "{line}");
        }
    }

    #[test]
    fn passwords_are_found_in_urls_and_connection_strings() {
        for (value, passwords) in [
            ("postgres://app:p@ss1@db:5432/app", "p@ss1"),
            ("redis://:one@a,redis://:two@b", "one two"),
            (
                "https://tok0123456789abcdefghij@forge/x",
                "tok0123456789abcdefghij",
            ),
            ("jdbc:mysql://db/app?user=app&password=one", "one"),
            ("Server=db;Pwd=one;", "one"),
            (
                "ssh://git@forge:22/x https://host:80/@me amqp://a:${PW}@mq",
                "",
            ),
        ] {
            assert_eq!(Vec::from_iter(passwords_in(value)).join(" "), passwords);
        }
    }
}
