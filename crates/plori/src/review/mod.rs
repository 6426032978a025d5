//! `plori review`: reviews the checkout that it is run in.

mod change;
mod sarif;
mod text;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use plori_llm::Endpoint;
use plori_review::ReviewResult;
use plori_review::settings::{self, KEYS};
use plori_review::text::for_terminal;
use plori_workspace::Checkout;

use self::change::Change;
use crate::engine::{self, Engine, Interruption, Progress};
use crate::json::safe_json;
use crate::settings::{ModelSettings, SandboxSettings, advice, values};

#[derive(clap::Args)]
pub struct Args {
    /// The branch or commit that the change would be merged into. By default, the repository's default branch
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The commit to review. By default, HEAD with all uncommitted work
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// What to print: `text`, `markdown`, `json` or `sarif`
    #[arg(long, default_value = "text", ignore_case = true, hide_possible_values = true)]
    format: Format,
    /// Instructions to add to the reviewer's own
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Override a setting, as in `--set skip-paths=docs/`. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// Exit with 1 if there is a finding of high severity
    #[arg(long)]
    fail_on_high: bool,
    /// Time limit of the review
    #[arg(long, value_name = "N", default_value = "1800", value_parser = values::positive)]
    timeout_seconds: std::num::NonZeroU32,
    /// Folder for checkouts and warm builds. By default, `plori` in the user's cache folder
    #[arg(long, env = "PLORI_CACHE_DIR", value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    model: ModelSettings,
    #[command(flatten)]
    sandbox: SandboxSettings,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Text,
    Markdown,
    Json,
    Sarif,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A cause may quote the model or the repository.
    review_and_print(args).await.map_err(|error| anyhow!(for_terminal(&format!("{error:#}"))))
}

async fn review_and_print(args: Args) -> anyhow::Result<ExitCode> {
    let mut interruption = Interruption::listen()?;
    let checkout = Checkout::find(&std::env::current_dir().context("cannot find the current folder")?).await?;
    let change = Change::find(&checkout, args.base.as_deref(), args.head.as_deref()).await?;
    let endpoint = args.model.endpoint()?.with_context(|| {
        format!("No model is configured. Set one of these and run it again:\n{}", advice::model_examples())
    })?;
    let mut progress = Progress::new(args.quiet);
    let engine = Engine::start(&args.cache_dir()?, &args.sandbox, &progress).await;
    let outcome = interruption.guard(review(&args, &engine, change, endpoint, &mut progress)).await;
    drop(progress);
    let printed = outcome.map(|result| print(&result?, args.format));
    engine.stop().await;
    match printed {
        Ok(status) => {
            engine.disks.evict_idle().await;
            status
        }
        Err(status) => {
            let _ = writeln!(io::stderr(), "Stopped. Nothing was reviewed.");
            Ok(status.into())
        }
    }
}

async fn review(
    args: &Args,
    engine: &Engine,
    change: Change<'_>,
    endpoint: Endpoint,
    progress: &mut Progress,
) -> anyhow::Result<ReviewResult> {
    let mut opened = change.open(&engine.disks).await?;
    progress.say(&opened.description);
    opened.request.prompt = args.prompt.clone().unwrap_or_default();
    opened.request.settings.extend(args.settings.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
    opened.request.settings.extend(args.fail_on_high.then(|| ("fail-on-high".into(), true.into())));
    opened.warnings.iter().for_each(|warning| progress.warn(warning));
    let job = engine::job(opened.request, opened.is_trusted, endpoint, args.timeout_seconds.get());
    let no_dismissals = Box::pin(async { Vec::new() });
    let mut result = engine::review(opened.workspace, job, no_dismissals, progress, &mut Vec::new()).await?.result;
    result.notices.extend(opened.warnings);
    Ok(result)
}

impl Args {
    fn cache_dir(&self) -> anyhow::Result<PathBuf> {
        let folder = self.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("plori")));
        let folder = std::path::absolute(folder.context("there is no cache folder. Set PLORI_CACHE_DIR")?)?;
        let workspaces = folder.join("workspaces");
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&workspaces);
        // The cache may lie inside the checkout, and must not be reviewed as uncommitted work.
        made.and_then(|()| fs::write(workspaces.join(".gitignore"), "*\n"))
            .with_context(|| format!("cannot write to the cache folder {} (PLORI_CACHE_DIR)", folder.display()))?;
        Ok(folder)
    }
}

/// A mistyped flag is refused, where a mistyped key in the settings file only gets a notice.
fn setting(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as agent-max-turns=20")?;
    let loaded = settings::load("", b"", &[(key.into(), value.into())].into()).map_err(|error| error.to_string());
    let problem = match loaded {
        Ok(loaded) if !KEYS.contains(&key) => loaded.notices.concat().replace(" and was ignored", ""),
        Ok(_) => return Ok((key.into(), value.into())),
        Err(problem) => problem,
    };
    Err(problem.trim_start_matches("Inputs: ").into())
}

fn print(result: &ReviewResult, format: Format) -> anyhow::Result<ExitCode> {
    let output = match format {
        Format::Text => text::render(result),
        Format::Markdown => result.markdown.clone(),
        Format::Json => safe_json(result)?,
        Format::Sarif => safe_json(&sarif::log(result))?,
    };
    match writeln!(anstream::stdout(), "{}", output.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the review"),
        _ => Ok(ExitCode::from(u8::from(result.fails_check))),
    }
}
