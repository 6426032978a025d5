//! How many repositories get a first review, and how many come back.

use plori_store::Store;
use plori_store::dashboard::Cohort;

use crate::table;

#[derive(clap::Args)]
pub struct Args {
    /// How many UTC weeks, this one included
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(i32).range(1..=520))]
    weeks: i32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(store: &Store, args: Args) -> anyhow::Result<()> {
    let cohorts = store.cohorts(args.weeks).await?;
    if args.json {
        println!("{}", serde_json::to_string_pretty(&cohorts)?);
        return Ok(());
    }
    let sum = |figure: fn(&Cohort) -> i64| cohorts.iter().map(figure).sum();
    let all = Cohort {
        week: "all".to_owned(),
        repositories: sum(|cohort| cohort.repositories),
        exchanges: sum(|cohort| cohort.exchanges),
        activated: sum(|cohort| cohort.activated),
        claimed: sum(|cohort| cohort.claimed),
        past_week_two: sum(|cohort| cohort.past_week_two),
        retained: sum(|cohort| cohort.retained),
    };
    let rows = cohorts.iter().chain([&all]).map(|cohort| {
        [
            cohort.week.clone(),
            cohort.repositories.to_string(),
            cohort.exchanges.to_string(),
            share(cohort.activated, cohort.repositories),
            share(cohort.claimed, cohort.repositories),
            share(cohort.retained, cohort.past_week_two),
        ]
    });
    table::print(["WEEK OF", "REPOSITORIES", "EXCHANGES", "ACTIVATED", "CLAIMED", "BACK IN WEEK TWO"], rows);
    Ok(())
}

fn share(part: i64, whole: i64) -> String {
    if whole == 0 { "-".to_owned() } else { format!("{part} of {whole} ({}%)", (part * 100 + whole / 2) / whole) }
}
