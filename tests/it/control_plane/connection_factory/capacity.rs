//! The Capacity's hold on gateways, and its end.

use overdraft::engine::Stage;
use serde_json::{Value, json};

use crate::support::{
    assert_contains,
    gateway::{
        Gateway,
        factory::Factory,
        web::{Client, Web},
    },
    process::stdout,
    stack::Stack,
    tenant::Tenant,
    wait_eq, wait_until,
};

#[test]
fn a_throttle_arms_stream_and_refuses_interactive_and_both_run_out_without_the_operator() {
    let stack = Stack::start("factory-capacity", &["--lease-duration=10s"]);
    let (tenant, web) = (Tenant::on(&stack.api, "shop", json!({})), Web::start());
    let [(stream, stream_gateway), (interactive, interactive_gateway)] = ["Stream", "Interactive"].map(|class| {
        let spec = json!({"class": class, "destination": {"port": web.port}, "flowControl": {"interval": "0s"}});
        let factory = Factory::create(&stack.api, "shop", &class.to_lowercase(), spec);
        let gateway = Gateway::start("Http", web.port, factory.config());
        (factory, gateway)
    });
    let mut client = Client::new(interactive_gateway.port);
    assert_eq!((client.post(&[], ""), stream_gateway.metric("limit", &[])), (200, f64::INFINITY));

    tenant.overdraw(Stage::InteractiveRejected);
    assert_eq!(
        stream.wait("Armed", "True/Capacity"),
        r#"Capacity "shop" throttles this namespace"#
    );
    wait_until("the throttle", || {
        interactive.config()["throttle"]["interactiveRejectedUntil"].is_string()
    });
    stack.replicas.iter().for_each(|replica| replica.kill());

    stream_gateway.configure(stream.config());
    interactive_gateway.configure(interactive.config());
    assert_eq!(stream_gateway.metric("limit", &[]), 50.0);
    let refusal = client.ask("POST /", &[], "");
    assert_eq!(refusal.subject(), "429");
    assert_contains(
        &refusal.body,
        r#"CapacityLimitExceeded: capacity "shop" refuses new Interactive work"#,
    );

    // The debt would take hours to pay.
    wait_eq(|| client.post(&[], ""), 200);
    wait_eq(|| stream_gateway.metric("limit", &[]), f64::INFINITY);

    let released = stdout(&mut stack.api.overdraft(&["release"]));
    assert_contains(&released, "released pacing of ConfigMap shop/stream-gateway");
    let config = stream.config();
    assert_eq!(
        (&config["throttle"], &config["spec"]["flowControl"]["enabled"]),
        (&Value::Null, &json!(false))
    );
}

#[test]
fn a_gateway_starts_and_grows_only_when_a_deployment_could() {
    let critical = json!({"class": "Critical", "selector": {"matchLabels": {"tier": "pay"}}});
    let tenant = Tenant::new("factory-growth", json!({"classes": [critical]}));
    let load = tenant.capacity()["spec"]["meters"][0].take();
    tenant.edit(json!({"meters": [load, {"name": "cpu", "preset": "CpuUsage"}]}));
    let create = |name, spec| Factory::create(&tenant.api, "factory-growth", name, spec);
    let size = |factory: &Factory| {
        let spec = factory.get("Deployment")["spec"].take();
        let requests = &spec["template"]["spec"]["containers"][0]["resources"]["requests"];
        json!([spec["replicas"], requests["cpu"]])
    };
    let cpu = |amount| json!({"podTemplate": {"resources": {"requests": {"cpu": amount}}}});
    let [more, larger, smaller] = ["more", "larger", "smaller"].map(|name| {
        let factory = create(name, cpu("20m"));
        factory.wait("Ready", "False/Starting");
        factory
    });

    tenant.overdraw(Stage::InteractiveRejected);
    let new = create("new", json!({}));
    more.edit(json!({"replicas": 3}));
    larger.edit(cpu("30m"));
    smaller.edit(json!({"replicas": 1}));
    for (factory, kept) in
        [(&new, json!([0, "10m"])), (&more, json!([2, "20m"])), (&larger, json!([2, "20m"]))]
    {
        assert_contains(
            &factory.wait("Ready", "False/CapacityLimitExceeded"),
            r#"Capacity "factory-growth" refuses new Interactive work (CarryForward)"#,
        );
        assert_eq!(size(factory), kept);
    }
    wait_eq(|| size(&smaller), json!([1, "20m"]));
    let exempt = create("exempt", json!({"podTemplate": {"labels": {"tier": "pay"}}}));
    assert_eq!(size(&exempt), json!([2, "10m"]));

    // A repair is work in flight.
    tenant.api.delete(&more.path("Deployment")).ok();
    assert_eq!(size(&more), json!([2, "20m"]));

    tenant.recover();
    wait_eq(
        || json!([&new, &more, &larger].map(size)),
        json!([[2, "10m"], [3, "20m"], [2, "30m"]]),
    );
}
