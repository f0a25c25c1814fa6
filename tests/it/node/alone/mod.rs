//! Tests that need the node to themselves.

mod dehydration_off;
mod idle_webhook;
mod stopped_operator;
mod upgrade;
