//! Times set-up and one targeted test of a repository's last commit, with the default sandbox.
//!
//! `cargo run --release -p plori-workspace --example lab_times -- REPOSITORY SOURCE_FILE TEST_COMMAND`

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use plori_review::CommitId;
use plori_sandbox::{Sandbox, SandboxConfig};
use plori_workspace::{Disks, LabError, LabPlan, Limits, Output, Remote, SetupReport};

const PATIENCE: Duration = Duration::from_secs(1800);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [repository, source, test] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("expected a repository's folder, one of its source files, and a test command".into());
    };
    let head = Command::new("git").args(["-C", repository, "rev-parse", "HEAD"]).output()?.stdout;
    let head: CommitId = String::from_utf8(head)?.trim().parse()?;
    let (root, sandbox) = (tempfile::tempdir()?, Sandbox::new(SandboxConfig::default())?);
    let disks = Disks::open(root.path(), Some(sandbox.clone()), Limits::default());
    let plan = LabPlan {
        head: head.clone(),
        merge_base: head.clone(),
        head_trusted: true,
        setup: None,
        services: None,
        env: Default::default(),
        changed_paths: vec![source.clone()],
    };
    let workspace = disks.workspace("disk", Remote { url: repository.clone(), token: "".into(), pull_number: None });
    workspace.prepare(&head, &head).await?;
    let edited =
        [(source.clone(), [workspace.read(&head, source).await?.ok_or("no such file")?, b"\n".into()].concat())];
    let open = || workspace.lab(plan.clone(), print_report).ok_or("no sandbox");

    time("cold: checkout, set-up and the test", 1, async || open().unwrap().shell().run(test, PATIENCE).await).await?;
    time("next review: the same", 5, async || open().unwrap().shell().run(test, PATIENCE).await).await?;
    let lab = open()?;
    let mut shell = lab.shell();
    time("warm: the test in a shell", 5, async || shell.run(test, PATIENCE).await).await?;
    time("warm: a trial", 5, async || lab.trial(&head, &[], test, PATIENCE).await).await?;
    time("warm: a trial with the file edited", 5, async || lab.trial(&head, &edited, test, PATIENCE).await).await?;
    time("`true` in a shell", 101, async || shell.run("true", PATIENCE).await).await?;
    time("`true` as a trial", 101, async || lab.trial(&head, &[], "true", PATIENCE).await).await?;

    drop((shell, lab));
    sandbox.settled().await;
    Ok(plori_sandbox::remove_tree(root.path())?)
}

fn print_report(report: SetupReport) {
    println!("{:>10.1} ms  {}", milliseconds(report.output.duration), report.command);
    if let Some(problem) = report.problem {
        eprintln!("{problem}\n{}", report.output.text);
    }
}

/// Prints the median.
async fn time(
    label: &str,
    runs: usize,
    mut run: impl AsyncFnMut() -> Result<Output, LabError>,
) -> Result<(), Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        let output = run().await?;
        times.push(began.elapsed());
        if !output.exit.success() {
            eprintln!("{}", output.text);
            return Err(format!("the command {}", output.exit).into());
        }
    }
    times.sort();
    println!("{:>10.1} ms  {label}", milliseconds(times[runs / 2]));
    Ok(())
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}
