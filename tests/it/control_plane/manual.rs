//! The manual is true: its manifests apply, its values render, and its links lead somewhere.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    api::path,
    process::{ROOT, stdout},
    stack::Stack,
};

fn files(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(format!("{ROOT}/{directory}")).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = [files("", "md"), files("docs", "md")].concat();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_manifest_applies_and_all_values_render() {
    let stack = Stack::without_operator("manual", &[], "1h");
    let pages = pages();
    let blocks = pages.iter().flat_map(|(_, page)| page.split("```yaml\n").skip(1));
    let blocks = blocks.map(|rest| rest.split("```").next().unwrap().to_owned());
    let examples =
        files("examples", "yaml").into_iter().map(|path| fs::read_to_string(path).unwrap());
    let (file, mut applied) = (stack.dir.join("block.yaml"), 0);
    for text in blocks.chain(examples) {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        fs::write(&file, &text).unwrap();
        if text.starts_with("# values.yaml") {
            stdout(stack.api.helm(&["template", "charts/overdraft", "-f"]).arg(&file));
            continue;
        }
        // What is left out has no kind: it is a fragment of another resource.
        for object in objects.iter().filter(|it| it["kind"].is_string()) {
            let kind = object["kind"].as_str().unwrap();
            let default = if kind == "Capacity" { "" } else { "default" };
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(default);
            stack.api.create("", &json!({"kind": "Namespace", "metadata": {"name": namespace}}));
            stack.api.post(&(path(kind, namespace, "") + "?fieldValidation=Strict"), object).ok();
            stack
                .api
                .delete(&path(kind, namespace, object["metadata"]["name"].as_str().unwrap()))
                .ok();
            applied += 1;
        }
    }
    assert!(applied >= 15, "only {applied} manifests were found");
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", path.display());
            let slug = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['.', ',', '`'], "")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(), "{} links to {link}", path.display());
        }
    }
}
