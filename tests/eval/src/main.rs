//! Measures review quality. docs/quality.md has the method.

mod case;
mod git;
mod pull;
mod relay;
mod run;
mod score;
mod verify;

use std::path::PathBuf;
use std::sync::Mutex;

use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Review the cases with the model that LLM_* names, or through a relay folder, and print the scores
    Run(run::Args),
    /// Print the scores of earlier runs
    Report {
        /// The folder that `run` wrote to
        results: PathBuf,
        /// A JSON object of "case/pipeline/finding id": true or false, to overrule the match by location
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
    },
    /// Check each bug's ground truth. This runs the repositories' tests on this machine, outside any sandbox
    Verify(case::Selection),
    /// Play the model: wait for a request in a relay folder and print it
    Next(relay::Player),
    /// Play the model: answer a conversation with standard input, then wait for the next request
    Reply {
        #[command(flatten)]
        player: relay::Player,
        conversation: String,
    },
}

fn main() -> anyhow::Result<()> {
    let output = match Command::parse() {
        Command::Run(args) => run::run(&args)?,
        Command::Report { results, labels } => score::report(&results, labels.as_deref())?,
        Command::Verify(selection) => verify::all(&selection)?,
        Command::Next(player) => player.next()?,
        Command::Reply { player, conversation } => {
            player.reply(&conversation, &std::io::read_to_string(std::io::stdin())?)?;
            player.next()?
        }
    };
    println!("{output}");
    Ok(())
}

/// Does `work` for every item, on that many threads.
fn in_parallel<T: Sync>(items: &[T], threads: usize, work: impl Fn(&T) + Sync) {
    let queue = Mutex::new(items.iter());
    let take = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..threads.max(1) {
            scope.spawn(|| std::iter::from_fn(take).for_each(&work));
        }
    });
}
