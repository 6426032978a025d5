//! Times the release binary. docs/performance.md has the method.

mod fixtures;
mod load;
mod measures;
mod memory;
mod robin;
mod samples;
mod stage;
mod table;

use std::panic::catch_unwind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};

use crate::measures::Measure;

#[derive(Parser)]
#[command(about)]
pub struct Options {
    /// What to measure. By default, everything
    measures: Vec<Measure>,
    /// The binary to time
    #[arg(long, value_name = "FILE", value_parser = existing)]
    plori: PathBuf,
    /// A full clone of a large repository, which is only read. May be repeated
    #[arg(long = "repository", value_name = "DIR", value_parser = existing)]
    repositories: Vec<PathBuf>,
    /// A checkout of the Robin Action, as the baseline of `action` and `bytes`
    #[arg(long, value_name = "DIR", value_parser = existing)]
    robin: Option<PathBuf>,
}

fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}

/// A missed target is a figure like any other. Only a measure that could not be taken fails the command.
fn main() -> ExitCode {
    let options = Options::parse();
    if options.repositories.is_empty() {
        eprintln!("Without --repository, the figures for a large repository are left out.");
    }
    if options.robin.is_none() {
        eprintln!("Without --robin, `action` and `bytes` have no baseline.");
    }
    let measures = if options.measures.is_empty() { Measure::value_variants() } else { &options.measures };
    let mut code = ExitCode::SUCCESS;
    println!("{}", table::HEADER);
    for measure in measures {
        let started = Instant::now();
        match catch_unwind(|| measure.take(&options)) {
            Ok(rows) => rows.iter().for_each(|row| println!("{row}")),
            Err(_) => code = ExitCode::FAILURE,
        }
        eprintln!("{measure:?} took {:.0?}", started.elapsed());
    }
    code
}
