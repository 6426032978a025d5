//! `plori init`: sets a repository up to be reviewed. Nothing is written until all of it has been worked out.

mod changes;
mod own_copy;
mod robin;
mod workflow_file;

use std::process::ExitCode;

use anyhow::ensure;
use plori_review::workflow::{self, ActionRef, Caller, Reviewer};

use self::changes::Changes;
use self::robin::Robin;
use self::workflow_file::WorkflowFile;
use crate::settings::values;

const FORKS_PATH: &str = ".github/workflows/plori-forks.yml";
const SKILL: &str = include_str!("../../skill/SKILL.md");
/// Claude Code reads the first, and most other agents the second.
const SKILL_PATHS: [&str; 2] = [".claude/skills/plori/SKILL.md", ".agents/skills/plori/SKILL.md"];

#[derive(clap::Args)]
pub struct Args {
    /// The service's address. Without it, the workflow reads the repository's variable PLORI_API_BASE
    #[arg(long, value_name = "URL", conflicts_with = "standalone", value_parser = values::secure_url)]
    api_base: Option<String>,
    /// Reach the service with the secret PLORI_API_KEY, as this agent from its dashboard
    #[arg(long, value_name = "ID", conflicts_with = "standalone", value_parser = agent_id)]
    agent_id: Option<uuid::Uuid>,
    /// Review on the runner with your own model key, and no service
    #[arg(long)]
    standalone: bool,
    /// Copy the workflow and the Action into this repository, as GitHub Enterprise Server needs
    #[arg(long)]
    ghes: bool,
    /// Have the service review pull requests from forks on every push
    #[arg(long, conflicts_with_all = ["standalone", "agent_id"])]
    forks: bool,
    /// Install the skill for coding agents. On its own, it writes nothing else
    #[arg(long)]
    skill: bool,
    /// The repository and ref of the workflow to call
    #[arg(long, env = "PLORI_ACTION_REF", value_name = "OWNER/REPO@REF")]
    action_ref: Option<ActionRef>,
    /// Archive and write anew the files that differ, which are otherwise kept
    #[arg(long)]
    replace: bool,
}

fn agent_id(text: &str) -> Result<uuid::Uuid, &'static str> {
    text.trim().parse().map_err(|_| "expected the agent's id, a UUID, from the repository's page in the dashboard")
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut changes = Changes::in_this_repository(args.replace)?;
    if args.skill {
        for path in SKILL_PATHS {
            changes.add(path, SKILL)?;
        }
    }
    if !args.skill || args.shapes_workflow() {
        plan_workflows(args, &mut changes)?;
    }
    changes.apply()?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn names_reviewer(&self) -> bool {
        self.api_base.is_some() || self.agent_id.is_some() || self.standalone
    }

    fn shapes_workflow(&self) -> bool {
        self.names_reviewer() || self.ghes || self.forks
    }

    /// What no flag says stays as `existing` has it. Robin's users already have a model key in their secrets, so unless
    /// they name a service they stay without one.
    fn reviewer(&self, existing: Option<&Caller>, from_robin: bool) -> Reviewer {
        let input = |name| existing?.inputs.get(name).cloned();
        let api_base = self.api_base.clone().or_else(|| input("api-base")).unwrap_or_default();
        match self.agent_id.map(|id| id.to_string()).or_else(|| input("agent-id")) {
            _ if self.standalone => Reviewer::Standalone,
            Some(agent_id) => Reviewer::ApiKey { api_base, agent_id },
            None if from_robin && api_base.is_empty() && !self.forks => Reviewer::Standalone,
            None => Reviewer::Service { api_base },
        }
    }
}

fn plan_workflows(args: &Args, changes: &mut Changes) -> anyhow::Result<()> {
    let files = WorkflowFile::all(changes)?;
    let existing = files.iter().find_map(|file| Some((file, file.caller()?)));
    let robins: Vec<_> = files.iter().filter_map(Robin::in_workflow).collect();

    let theirs = existing.as_ref().map(|(_, theirs)| theirs);
    let reviewer = args.reviewer(theirs, !robins.is_empty());
    // A repository's own copy is called by its path, which is no ref.
    let their_ref = theirs.map_or(Some(ActionRef::default()), |theirs| theirs.uses.parse().ok());
    let action_ref = args.action_ref.clone().or(their_ref).filter(|_| !args.ghes);
    let mut caller = Caller::new(reviewer.clone(), action_ref.clone());
    if let Some(robin) = robins.first() {
        robin.carry_over(&mut caller, changes)?;
    }
    for robin in &robins {
        robin.retire(changes);
    }

    let is_written = match &existing {
        None => changes.add(workflow::PATH, &caller.to_string())?,
        Some((file, theirs)) if args.names_reviewer() && file.is_as_generated(theirs) => {
            changes.update(&file.path, &caller.to_string()).map(|()| true)?
        }
        Some((file, _)) if args.names_reviewer() => changes.add(&file.path, &caller.to_string())?,
        Some((file, theirs)) => {
            changes.keep(&file.path, false);
            if (args.ghes || args.action_ref.is_some()) && theirs.uses != caller.uses {
                changes.note(format!("{} still calls {}. Change its `uses:` by hand.", file.path, theirs.uses));
            }
            false
        }
    };
    let earlier = existing.map(|(_, theirs)| theirs);
    let in_use = earlier.as_ref().filter(|_| !is_written).unwrap_or(&caller);
    if args.ghes || (is_written && action_ref.is_none()) {
        own_copy::add(in_use, changes)?;
    }
    plan_forks(args.forks, in_use, earlier.as_ref(), changes)?;
    if is_written {
        next_steps(&reviewer, args.ghes, changes);
    }
    Ok(())
}

/// An unedited companion follows the main workflow, whether or not it is asked for again.
fn plan_forks(asked: bool, caller: &Caller, earlier: Option<&Caller>, changes: &mut Changes) -> anyhow::Result<()> {
    let is_possible = caller.oidc && !caller.inputs.contains_key("agent-id");
    ensure!(is_possible || !asked, "--forks needs a workflow that signs in to a service by OIDC. Nothing was changed");
    let companion = caller.for_forks().to_string();
    let existing = changes.read(FORKS_PATH)?;
    match earlier.is_some_and(|earlier| existing == Some(earlier.for_forks().to_string())) {
        true if is_possible => changes.update(FORKS_PATH, &companion)?,
        true => changes.archive(FORKS_PATH),
        false if asked => _ = changes.add(FORKS_PATH, &companion)?,
        false => {}
    }
    Ok(())
}

fn next_steps(reviewer: &Reviewer, is_enterprise: bool, changes: &mut Changes) {
    if let Reviewer::Service { api_base } | Reviewer::ApiKey { api_base, .. } = reviewer
        && api_base.is_empty()
    {
        changes.note(
            "Set the repository's variable PLORI_API_BASE to your service's address, or run this again with \
             --api-base URL. With no service, run it again with --standalone.",
        );
    }
    match reviewer {
        Reviewer::Service { .. } if is_enterprise => changes.note(
            "This signs in by OIDC, which works only if this Enterprise Server is the service's main GitHub. Otherwise \
             create the repository's agent at /enterprise in the dashboard, and run this again with --agent-id ID.",
        ),
        Reviewer::Service { .. } => {}
        Reviewer::ApiKey { .. } => changes.note("Save the API key as the repository's secret PLORI_API_KEY."),
        Reviewer::Standalone => {
            changes.note("Save your model's address, name and key as the secrets that the workflow names: by default LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.")
        }
    }
    changes.note("Commit these files to the default branch. Pull requests are reviewed from then on.");
}
