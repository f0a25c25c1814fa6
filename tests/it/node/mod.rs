//! Tests of the installed chart on a real node. They run inside `hack/one-node-cluster`.

mod alone;
mod capacity;
mod commands;
mod connection_factory;
mod connection_factory_tls;
mod dehydration;
mod gpus;
mod in_flight;
mod restraints;
mod together;
mod uninstall;
