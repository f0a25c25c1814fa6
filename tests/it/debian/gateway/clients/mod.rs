//! The client libraries that `hack/clients` installs, each with its own defaults, through an armed
//! gateway.

mod destination;
mod link;
mod matrix;
mod producer;
mod scenarios;

use std::sync::LazyLock;

use crate::support::gateway::amqp::Rabbit;

/// One broker serves them all, each with a queue of its own.
fn rabbitmq_3() -> &'static Rabbit {
    static RABBIT: LazyLock<Rabbit> = LazyLock::new(Rabbit::start);
    &RABBIT
}
