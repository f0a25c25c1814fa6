//! Tests against a real API server, controller manager and Prometheus. They need no root.

mod admission;
mod capacity;
mod chaos;
mod chart;
mod connection_factory;
mod dehydration;
mod doctor;
mod faults;
mod floods;
mod hanging;
mod history;
mod kueue;
mod manual;
mod meter_faults;
mod meter_labels;
mod newer_release;
mod overrides;
mod prometheus_access;
mod records;
mod replicas;
mod runs;
mod simulate;
mod status;
mod waiting;
mod webhook;
mod wiring;
