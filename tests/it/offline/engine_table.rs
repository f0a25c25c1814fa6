//! What is particular to an engine is in the table, and nowhere in the rules.

use std::{fs, path::PathBuf};

use overdraft::workload::Kind;
use serde_json::Value;

use crate::support::process::ROOT;

fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(map) => {
            map.keys().cloned().chain(map.values().flat_map(strings_in)).collect()
        }
        _ => Vec::new(),
    }
}

/// The names, kinds, labels and accounts of the table that `source` has outside comments and tests.
fn engine_words_in(source: &str) -> Vec<String> {
    let table = fs::read_to_string(format!("{ROOT}/src/workload/engines.yaml")).unwrap();
    let rows: Vec<serde_json::Map<String, Value>> = serde_saphyr::from_str(&table).unwrap();
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut found = Vec::new();
    for (field, value) in rows.iter().flatten() {
        for word in strings_in(value).into_iter().filter(|word| Kind::named(word).is_none()) {
            let is_there = match &**field {
                "name" => code.to_lowercase().contains(&word),
                _ => code.contains(&format!("\"{word}\"")),
            };
            found.extend(is_there.then_some(word));
        }
    }
    found
}

#[test]
fn the_rules_name_no_engine() {
    let files = ["workload", "admission"]
        .into_iter()
        .flat_map(|module| fs::read_dir(format!("{ROOT}/src/{module}")).unwrap())
        .map(|entry| entry.unwrap().path());
    let is_rule = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs")
    };
    let rules: Vec<PathBuf> = files.filter(is_rule).collect();
    assert!(rules.iter().any(|path| path.ends_with("new_work.rs")));
    for path in rules {
        let found = engine_words_in(&fs::read_to_string(&path).unwrap());
        assert_eq!(found, [""; 0], "{}", path.display());
    }
}

#[test]
fn a_branch_on_an_engine_would_be_found() {
    let source = "// As Airflow does.\nif is_tekton || kind == \"ScaledJob\" || kind == \"Job\" {}";
    assert_eq!(engine_words_in(source), ["ScaledJob", "tekton"]);
}
