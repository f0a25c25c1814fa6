//! Progress bars, on the terminal that `script` provides.

use std::process::{Command, Stdio};

use crate::support::{
    assert_contains,
    process::{ROOT, overdraft, stdout},
};

#[test]
fn simulate_shows_its_progress_on_a_terminal_and_nowhere_else() {
    let simulate = r#""$OVERDRAFT" simulate examples/usage.csv --sku F8 --html /dev/null"#;
    let shown = |command: &str| {
        let mut script = Command::new("script");
        script.args(["-qec", &format!("stty cols 80 rows 24; {command}"), "/dev/null"]);
        script.current_dir(ROOT).stdin(Stdio::null());
        stdout(script.env("TERM", "xterm").env("OVERDRAFT", overdraft()))
    };
    let (on_a_terminal, in_a_pipe) = (shown(simulate), shown(&format!("{simulate} 2>&1 | cat")));
    for task in ["Reading ", "Simulating "] {
        assert_contains(&on_a_terminal, task);
        assert!(!in_a_pipe.contains(task), "{in_a_pipe}");
    }
    // The last bar is erased before the result is printed.
    assert!(on_a_terminal.ends_with(&format!("\x1b[2K{in_a_pipe}")), "{on_a_terminal:?}");
}
