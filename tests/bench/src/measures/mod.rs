mod action;
mod compiled;
mod exchange;
mod first_request;
mod history;
mod model_bytes;
mod polls;
mod scale;
mod start;
mod terminal;
mod tools;

use crate::Options;
use crate::table::Row;

#[derive(clap::ValueEnum, Debug, Clone, Copy)]
pub enum Measure {
    /// From a run's start to its first model request, in each --repository
    FirstRequest,
    /// One targeted test of a compiled project, and a proof with it
    Compiled,
    /// What a push and a rebase send to the model
    Bytes,
    /// Whether requests suit a provider's prompt cache
    Cache,
    /// A run's end, and Stop, reaching the Action
    Ending,
    /// Both Action steps and the service
    Action,
    /// OIDC exchanges per second
    Exchange,
    /// 5,000 waiting polls
    Polls,
    /// 100 reviews at once
    Parallel,
    /// A 50,000-line diff
    Diff,
    /// Each of the model's tools, and a proof, in each --repository
    Tools,
    /// `plori review`
    Terminal,
    /// `plori serve` becoming ready
    Start,
    /// The dashboard and the queue, with a million stored runs
    History,
}

impl Measure {
    pub fn take(self, options: &Options) -> Vec<Row> {
        let sources = options.repositories.iter();
        match self {
            Self::FirstRequest => sources.flat_map(|source| first_request::measure(options, source)).collect(),
            Self::Compiled => compiled::measure(options),
            Self::Bytes => model_bytes::of_pushes(options),
            Self::Cache => model_bytes::cache_use(options),
            Self::Ending => action::endings(options),
            Self::Action => action::both_steps(options),
            Self::Exchange => exchange::measure(options),
            Self::Polls => polls::measure(options),
            Self::Parallel => scale::parallel_reviews(options),
            Self::Diff => scale::large_diffs(options),
            Self::Tools => sources.flat_map(|source| tools::measure(options, source)).collect(),
            Self::Terminal => terminal::measure(options),
            Self::Start => start::measure(options),
            Self::History => history::measure(options),
        }
    }
}
