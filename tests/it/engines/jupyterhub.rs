use overdraft::engine::Stage;

use super::{Engine, wait_until};
use crate::support::{
    assert_contains, http_get,
    process::{ROOT, free_port},
};

#[test]
fn a_user_reads_why_a_server_is_refused_delayed_or_held_and_until_when() {
    let (engine, port) = (Engine::new("jupyterhub", "jupyterhub"), free_port());
    engine.copy("hub_config.py");
    engine.copy("hub_user.py");
    let settings =
        [format!("HUB_PORT={port}"), format!("EXAMPLE={ROOT}/examples/jupyterhub_config.py")];
    let _hub = engine.start("hub.log", &settings, "jupyterhub", &["-f", "hub_config.py"]);
    let url = format!("http://127.0.0.1:{port}/hub");
    wait_until("the hub", || http_get(&format!("{url}/health")).is_some());
    let ask_for_server = |user| engine.start(user, &[], "python", &["hub_user.py", &url, user]);

    engine.tenant.overdraw(Stage::InteractiveDelay);
    let _browser = ask_for_server("delayed");
    engine.wait_for_text("delayed", "Delayed by 20s: capacity");

    engine.tenant.overdraw(Stage::AllRejected);
    let _browser = ask_for_server("refused");
    engine.wait_for_text("refused", "Your server was not started: capacity");
    assert_contains(&engine.read("refused"), "refuses new interactive work above 60 min");
    assert_contains(&engine.read("refused"), "Try again later, not before ");

    engine.when_refused("Hold");
    let _browser = ask_for_server("held");
    engine.wait_for_text("held", "It starts by itself, not before ");
    engine.tenant.recover();
    for user in ["delayed", "held"] {
        engine.wait_for_text(user, "Server ready");
    }
}
