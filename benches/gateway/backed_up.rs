//! As many connections as a gateway with the default resources takes, all backed up.

use std::process::Command;

use crate::support::{
    bench::{memory_mib, row},
    gateway::backlog::Backlog,
    process::stdout,
};

pub fn run() {
    for (protocol, connections) in [("Http", 2000), ("Redis", 4000)] {
        rlimit::increase_nofile_limit(3 * connections as u64).unwrap();
        let backlog = Backlog::open(protocol, connections);
        backlog.fill_requests();
        let (own, sockets) =
            (memory_mib(backlog.gateway.process.id(), "VmHWM"), sockets_mib(&backlog));
        row(
            format!(
                "Gateway, {connections} {protocol} connections whose destination reads nothing"
            ),
            format!("{:.0} MiB, of which {sockets:.0} is in sockets", own + sockets),
            "",
            "1,024 MiB",
        );
    }
}

/// With cgroup v2, it counts against the pod's limit.
fn sockets_mib(backlog: &Backlog) -> f64 {
    let gateways =
        format!("( sport = :{} or dport = :{} )", backlog.gateway.port, backlog.destination_port);
    let report = stdout(Command::new("ss").args(["-tmnH", &gateways]));
    // As in `skmem:(r131072,rb131072,t0,tb87040,f0,w32768,o0,bl0,d0)`: received, and to be written.
    let queued = report.split(['(', ',']).filter_map(|field| field.strip_prefix(['r', 'w']));
    queued.filter_map(|bytes| bytes.parse::<f64>().ok()).sum::<f64>() / f64::from(1 << 20)
}
