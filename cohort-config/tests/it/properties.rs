use std::collections::BTreeMap;

use cohort_config::{CheckSpec, Config, yaml};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{env, folder, load};

fn expand(template: &str) -> Option<String> {
    let text = json!({ "worker": { "sharedFiles": [template] } }).to_string();
    let config = load(&[("orchestrator.yaml", &text)], &[("A", "${B}"), ("E", "")]).ok()?;
    Some(config.orchestrator.worker.shared_files[0].clone())
}

#[test]
fn a_megabyte_of_placeholders_without_a_name_is_plain_text() {
    let text = "${:-".repeat(260_000) + "}";
    assert!(expand(&text) == Some(text));
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "\\PC{0,8}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[a-c1 ]{1,3}", inner, 0..4).prop_map(|map| json!(map))
        ]
    })
}

fn suites() -> impl Strategy<Value = BTreeMap<String, Option<Vec<CheckSpec>>>> {
    let suite = btree_map("[a-z]", "[a-z1]{1,3}", 0..3).prop_map(|checks| {
        checks
            .into_iter()
            .map(|(name, command)| CheckSpec::new(name, command))
            .collect()
    });
    btree_map("a|b|quick", proptest::option::of(suite), 0..3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn maps_merge_and_lists_replace(lower in suites(), upper in suites()) {
        let text = |suites| serde_yaml::to_string(&json!({ "checks": { "suites": suites } })).unwrap();
        let shared = folder(&[("orchestrator.yaml", &text(&lower))]);
        let variables = [("AGENTIC_CONFIG_DIR", shared.path().to_str().unwrap())];
        let config = load(&[("orchestrator.yaml", &text(&upper))], &variables).unwrap();

        let mut expected = BTreeMap::from([("quick".to_owned(), vec![]), ("full".to_owned(), vec![])]);
        expected.extend(lower.into_iter().chain(upper).filter_map(|(name, suite)| Some((name, suite?))));
        prop_assert_eq!(&config.orchestrator.checks.suites, &expected);
        prop_assert_eq!(Config::from_snapshot(&config.snapshot(), &env(&[])).unwrap().orchestrator, config.orchestrator);
    }

    #[test]
    fn any_text_can_be_escaped(text in r"(\$|\$\{|\{|\}|:-|A|E|U|é| ){0,12}") {
        prop_assert_eq!(expand(&text.replace("${", "$${")), Some(text.clone()));
        if let Some(expanded) = expand(&text) {
            prop_assert!(expanded == text || text.contains("${"), "plain text changed");
        }
    }

    #[test]
    fn each_piece_expands_once(pieces in vec(proptest::sample::select(vec![
        ("${A}", "${B}"), ("${E}", ""), ("${E:-é}", "é"), ("${U:-}", ""), ("$${U}", "${U}"), ("$U", "$U"), ("${1}", "${1}"), ("}", "}"),
    ]), 0..8)) {
        let (template, expected): (String, String) = pieces.into_iter().unzip();
        prop_assert_eq!(expand(&template), Some(expected));
    }

    #[test]
    fn a_value_reads_back_however_it_is_saved(value in values()) {
        let saved = serde_yaml::to_string(&value).unwrap();
        for text in [format!("\u{feff}{}", saved.replace('\n', "\r\n")), saved, format!("{value:#}")] {
            prop_assert_eq!(&yaml::parse::<Value>(&text, "saved").unwrap(), &value);
        }
    }

    #[test]
    fn any_text_gives_a_value_or_names_its_origin(text in r#"(name|command|: |- |\n|  |\t|\[|\]|\{|\}|,|&a |\*a|<<|!|"|1|é|---|\|){0,16}"#) {
        if let Err(error) = yaml::parse::<Vec<CheckSpec>>(&text, "typed") {
            prop_assert!(error.to_string().starts_with("typed:"));
        }
    }
}
