//! The commands, and all wiring.

mod bill;
mod completions;
mod doctor;
mod error;
mod gateway;
mod kube;
mod output;
mod overrides;
mod past;
mod plan;
mod rejections;
mod release;
mod run;
mod simulate;
mod status;
mod wake;
mod waker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use error::Error;

/// Quotas give tenants a ceiling; Overdraft gives them an average.
#[derive(Parser)]
#[command(name = "overdraft", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    kube: kube::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Show what a Capacity would have done with past usage
    Simulate(simulate::Args),
    /// Find the cheapest Capacity that would never have throttled past usage
    Plan(plan::Args),
    /// Show how much of each Capacity is used, and what that means for new work
    Status(status::Args),
    /// List the work that a Capacity has refused
    Rejections(rejections::Args),
    /// Check the installation, and say how to mend what is wrong
    Doctor(doctor::Args),
    /// Print a script that completes commands in a shell
    Completions(completions::Args),
    /// Run the gateway of a ConnectionFactory
    Gateway(gateway::Args),
    /// Print each Capacity's CU-hours in a month, split among its namespaces by usage
    Bill(bill::Args),
    /// Suspend a Capacity's throttling for a time, while metering goes on
    Lift(overrides::Lift),
    /// Remove debt from a Capacity
    Forgive(overrides::Forgive),
    /// Wake a workload that a DehydrationPolicy has put to sleep
    Wake(wake::Args),
    /// Undo everything that Overdraft has done to tenants' objects
    Release(release::Args),
    /// Run the operator
    Run(Box<run::Args>),
    /// Run the waker of a DehydrationPolicy
    Waker(waker::Args),
}

pub fn main() -> ExitCode {
    if let Some(result) = completions::answer_kubectl() {
        return result.map_or_else(Error::report, |()| ExitCode::SUCCESS);
    }
    let Cli { command, kube } = completions::parse();
    crate::runtime::install_tls_provider();
    let result = match command {
        Command::Simulate(args) => args.run(),
        Command::Plan(args) => args.run(),
        Command::Status(args) => block_on(args.run(&kube)),
        Command::Rejections(args) => block_on(args.run(&kube)),
        Command::Doctor(args) => block_on(args.run(&kube)),
        Command::Completions(args) => args.run(),
        Command::Gateway(args) => block_on(args.run()),
        Command::Bill(args) => block_on(args.run(&kube)),
        Command::Lift(args) => block_on(args.run(&kube)),
        Command::Forgive(args) => block_on(args.run(&kube)),
        Command::Wake(args) => block_on(args.run(&kube)),
        Command::Release(args) => block_on(args.run(&kube)),
        Command::Run(args) => args.run(&kube),
        Command::Waker(args) => block_on(args.run(&kube)),
    };
    result.map_or_else(Error::report, |()| ExitCode::SUCCESS)
}

/// Runs on one thread, because the allocator keeps a heap for each thread, and memory that one
/// thread frees is of no use to another.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
