//! Holds each module of `src/` to the imports that `docs/architecture.md` allows it.

use std::{collections::BTreeSet, fs, path::Path};

const UP_TO_CLUSTER: &[&str] =
    &["engine", "runtime", "api", "prometheus", "workload", "metering", "cluster"];
const MAY_IMPORT: &[(&str, &[&str])] = &[
    ("engine", &[]),
    ("runtime", &[]),
    ("api", &["engine"]),
    ("prometheus", &["engine"]),
    ("workload", &["engine", "api"]),
    ("metering", &["engine", "runtime", "api", "prometheus", "workload"]),
    ("cluster", &["engine", "runtime", "api", "prometheus", "workload"]),
    ("capacity", UP_TO_CLUSTER),
    ("admission", UP_TO_CLUSTER),
    ("connection_factory", UP_TO_CLUSTER),
    ("dehydration", UP_TO_CLUSTER),
    ("gateway", &["engine", "api", "runtime"]),
    ("waker", &["api", "cluster", "runtime"]),
    ("report", &["engine", "api"]),
    ("simulate", &["engine", "api", "prometheus", "workload", "metering", "report"]),
];

const IMPURE: &[&str] =
    &["tokio::", "reqwest::", "std::fs", "std::net", "std::env", "::now()", "Client"];

fn forbidden_text(module: &str) -> Vec<&'static str> {
    match module {
        "engine" => [IMPURE, &["kube::", "k8s_openapi::"]].concat(),
        "workload" => IMPURE.to_vec(),
        "gateway" | "prometheus" | "metering" | "report" | "simulate" => {
            vec!["kube::Client", "kube::Api", "kube::{"]
        }
        _ => Vec::new(),
    }
}

/// The top-level modules that `source` names, alone (`crate::a`) or in a group (`crate::{a, b::c}`).
fn imported_modules(source: &str) -> BTreeSet<String> {
    let first_word = |text: &str| {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut modules = BTreeSet::new();
    for path in source.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            modules.insert(first_word(path));
            continue;
        };
        modules.insert(first_word(group));
        let mut depth = 0;
        for (index, character) in group.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => drop(modules.insert(first_word(&group[index + 1..]))),
                _ => {}
            }
        }
    }
    modules.remove("");
    modules
}

/// `depth` is how many `super::` lead from the file to the crate's root.
fn violations(module: &str, depth: usize, source: &str) -> Vec<String> {
    let (_, allowed) = MAY_IMPORT
        .iter()
        .find(|(name, _)| *name == module)
        .unwrap_or_else(|| panic!("src/{module} is not in the architecture"));
    let imports = imported_modules(&source.replace(&"super::".repeat(depth), "crate::"));
    let is_module =
        |name: &str| name == "cli" || MAY_IMPORT.iter().any(|(known, _)| *known == name);
    let imports = imports
        .into_iter()
        .filter(|name| is_module(name) && name != module && !allowed.contains(&name.as_str()));
    let texts = forbidden_text(module).into_iter().filter(|text| source.contains(text));
    imports.chain(texts.map(String::from)).collect()
}

fn check(module: &str, depth: usize, directory: &Path, found: &mut Vec<String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            check(module, depth + 1, &path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let depth = if path.ends_with("mod.rs") { depth } else { depth + 1 };
            let names = violations(module, depth, &fs::read_to_string(&path).unwrap());
            found.extend(names.iter().map(|name| format!("{} uses {name}", path.display())));
        }
    }
}

#[test]
fn modules_import_only_what_they_may() {
    let mut found = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() && module != "cli" {
            check(module, 1, &path, &mut found);
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_forbidden_import_is_found_however_it_is_written() {
    assert_eq!(violations("api", 2, "use crate::cluster::Cache;"), ["cluster"]);
    assert_eq!(violations("api", 2, "use crate::{engine::{A, cli}, report::B};"), ["report"]);
    assert_eq!(violations("api", 2, "super::super::admission::serve()"), ["admission"]);
    assert_eq!(violations("engine", 2, "let now = Timestamp::now();"), ["::now()"]);
    assert_eq!(violations("api", 2, "use crate::{api::A, engine::B};"), [""; 0]);
}
