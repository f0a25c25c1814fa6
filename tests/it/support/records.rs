//! Overdraft's stored records, and the bill that is made of them.

use std::{path::PathBuf, process::Command};

use ciborium::Value as Cbor;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{
    api::Api,
    objects::With,
    process::{ROOT, stdout},
};

/// One of the files in tests/formats.
pub fn sample(name: &str) -> Value {
    let text = std::fs::read(format!("{ROOT}/tests/formats/{name}.json")).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// A ConfigMap of format 2, with a field that no release knows in each of its structures.
pub fn with_unknown_fields(record: Value) -> Value {
    let kind = record["metadata"]["labels"]["overdraft.dev/record"].as_str().unwrap().to_owned();
    let packed: ByteString = serde_json::from_value(record["binaryData"][&kind].clone()).unwrap();
    let mut contents =
        ciborium::from_reader(&zstd::decode_all(&packed.0[..]).unwrap()[..]).unwrap();
    add_unknown_field(&mut contents, "");
    let mut plain = Vec::new();
    ciborium::into_writer(&contents, &mut plain).unwrap();
    let packed = ByteString(zstd::encode_all(&plain[..], 0).unwrap());
    record.with(json!({"data": {"future": "x"}, "binaryData": {kind: packed}}))
}

fn add_unknown_field(value: &mut Cbor, key: &str) {
    match value {
        Cbor::Array(items) => items.iter_mut().for_each(|item| add_unknown_field(item, "")),
        Cbor::Map(entries) => {
            // These map names to structures, and are not structures themselves.
            let has_names = ["runs", "members", "workspaces", "meters", "usage"].contains(&key);
            for (key, value) in entries.iter_mut() {
                add_unknown_field(value, if has_names { "" } else { key.as_text().unwrap() });
            }
            if !has_names {
                entries
                    .insert(0, ("future".into(), Cbor::serialized(&json!([{"a": 1.5}])).unwrap()));
            }
        }
        _ => {}
    }
}

/// As `2027-01`.
pub fn month(months_ago: i32) -> String {
    let then = Timestamp::now().to_zoned(TimeZone::UTC).saturating_sub(months_ago.months());
    then.strftime("%Y-%m").to_string()
}

/// The rows of `overdraft bill`, as this program prints them.
pub fn bill(api: &Api, program: PathBuf, month: &str) -> Value {
    let mut command = Command::new(program);
    command.args(["bill", "-o", "json", "--month", month, "--kubeconfig"]).arg(&api.kubeconfig);
    serde_json::from_str(&stdout(command.env("NO_PROXY", "*"))).unwrap()
}

/// The CU-hours that a Capacity's namespaces used, in the rows of a bill.
pub fn usage_in(rows: &Value, capacity: &str) -> f64 {
    let own = rows.as_array().unwrap().iter().filter(|row| row["capacity"] == capacity);
    own.map(|row| row["usageCuHours"].as_f64().unwrap()).sum()
}
