//! The gateway as a process, in front of an HTTP destination.

mod closing;
mod headers;
mod http;
mod in_flight;
mod lifecycle;
mod one_way;
mod operations;
mod overload;
