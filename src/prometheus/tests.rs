use serde_json::json;

use super::*;

fn parsed(result: serde_json::Value, extra: serde_json::Value) -> Result<Answer, Error> {
    let mut body = json!({"status": "success", "data": {"resultType": "matrix", "result": result}});
    json_patch::merge(&mut body, &extra);
    parsed_in_chunks(&body.to_string(), 1 << 20).unwrap()
}

fn parsed_in_chunks(body: &str, size: usize) -> Option<Result<Answer, Error>> {
    let mut parser = answer::Parser::default();
    body.as_bytes().chunks(size).for_each(|chunk| parser.feed(chunk));
    parser.finish()
}

#[test]
fn an_answer_reads_the_same_however_it_is_split_or_spaced() {
    let series = |name| json!({"metric": {"namespace": name, "note": "\"result\":[{]}"}, "values": [[1, "2"]]});
    let body = json!({"status": "success", "data": {"resultType": "matrix", "result": [series("a"), series("b"), series("c")]}});
    let spaced = body.to_string().replace("},{", "} ,\n{");
    for text in [body.to_string(), format!("{body:#}"), spaced] {
        for size in 1..=text.len() {
            let answer = parsed_in_chunks(&text, size).unwrap().unwrap();
            let namespaces: Vec<&str> =
                answer.series().iter().map(|series| &*series.namespace).collect();
            assert_eq!(namespaces, ["a", "b", "c"]);
            assert!(
                size == text.len() || parsed_in_chunks(&text[..size], 7).is_none(),
                "cut off at {size}"
            );
        }
    }
    let scalar = r#"{"status":"success","data":{"resultType":"scalar","result":[1,"2"]}}"#;
    assert_eq!(parsed_in_chunks(scalar, 9).unwrap().unwrap_err().reason(), "BadQuery");
}

#[test]
fn only_a_second_scrape_of_the_same_series_is_a_duplicate() {
    let count = |a: serde_json::Value, b: serde_json::Value| {
        let series = [a, b].map(|labels| json!({"metric": labels, "values": [[1.5, "2"]]}));
        parsed(json!(series), json!({})).unwrap().series().len()
    };
    let target = |job, service| json!({"instance": "i", "job": job, "service": service});
    assert_eq!(count(target("a", "a"), target("b", "b")), 1);
    assert_eq!(count(target("a", "x"), target("a", "y")), 2);
    assert_eq!(count(json!({"job": "a"}), json!({"job": "b"})), 2);
    assert_eq!(count(json!({"instance": "a"}), json!({"instance": "b"})), 2);
    let cpu = |id, instance| json!({"__name__": "container_cpu_usage_seconds_total", "id": id, "instance": instance});
    assert_eq!(count(cpu("/1", "node"), cpu("/1", "10.0.0.1:10250")), 1);
    assert_eq!(count(cpu("/1", "node"), cpu("/2", "node")), 2);
    assert_eq!(count(cpu("/1", "node"), cpu("", "node")), 1);
}

#[test]
fn a_series_has_the_identity_that_checkpoints_store() {
    let labels =
        json!({"__name__": "tokens_total", "namespace": "reports", "instance": "a:80", "job": "b"});
    let answer = parsed(json!([{"metric": labels, "values": []}]), json!({})).unwrap();
    assert_eq!(answer.series()[0].identity, 4_246_093_030_141_784_978);
}

#[test]
fn a_warning_means_a_partial_answer_unless_it_is_about_style() {
    let reason = |extra| parsed(json!([]), extra).err().map(|error| error.reason());
    assert_eq!(reason(json!({"warnings": ["store eu-1 is down"]})), Some("PartialAnswer"));
    assert_eq!(reason(json!({"isPartial": true})), Some("PartialAnswer"));
    assert_eq!(reason(json!({"warnings": ["PromQL info: metric might not be a counter"]})), None);
}

#[test]
fn extra_labels_reach_every_selector_and_stay_text() {
    let labels = [("cluster".to_owned(), r#"eu"} or up{"#.to_owned())];
    assert_eq!(
        matchers::confine("sum(rate(a[5m])) / on () b{x!=\"\"}", &labels).unwrap(),
        r#"sum(rate(a{cluster="eu\"} or up{"}[5m])) / on () b{cluster="eu\"} or up{",x!=""}"#
    );
}
