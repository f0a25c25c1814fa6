//! A network namespace for a producer, joined to the tests' by a link that can go, as a pod's does.

use std::{net::Ipv4Addr, process::Command};

use crate::support::process::{free_port, stdout};

/// The start of 198.18.0.0/15, which is reserved for tests of networks.
const ADDRESSES: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);

pub struct Link {
    /// Of the namespace, and of the link's end outside it.
    name: String,
    /// Where the producer reaches the tests' namespace.
    pub address: Ipv4Addr,
}

impl Link {
    pub fn new() -> Self {
        // No other link has this number, so it gives a name and four addresses.
        let number = free_port();
        let name = format!("producer{number}");
        let [address, inside] =
            [1, 2].map(|host| Ipv4Addr::from(ADDRESSES.to_bits() + u32::from(number) * 4 + host));
        ip(&format!("netns add {name}"));
        let link = Self { name: name.clone(), address };
        ip(&format!("link add {name} up type veth peer name eth0 netns {name}"));
        ip(&format!("address add {address}/30 dev {name}"));
        ip(&format!("-netns {name} address add {inside}/30 dev eth0"));
        ip(&format!("-netns {name} link set eth0 up"));
        link
    }

    /// The same command, to be run in the namespace.
    pub fn enter(&self, command: &Command) -> Command {
        let mut inside = Command::new("ip");
        inside.args(["netns", "exec", &self.name]).arg(command.get_program());
        inside.args(command.get_args());
        inside.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        inside
    }

    /// Nothing more passes, not even a reset.
    pub fn cut(&self) {
        ip(&format!("-netns {} link set eth0 down", self.name));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        for kind in ["link", "netns"] {
            let _ = Command::new("ip").args([kind, "delete", &self.name]).output();
        }
    }
}

fn ip(command: &str) {
    stdout(Command::new("ip").args(command.split(' ')));
}
