//! The maintainers' instructions: the workflow's prompt, and files from the base commit.

use std::collections::{BTreeSet, HashSet};

use plori_review::bundle::shown_path;
use plori_review::diff::FileDiff;
use plori_review::settings::{DEFAULT_INSTRUCTIONS_FILE, Settings};
use plori_review::text::clip;
use plori_review::{Failure, ReviewRequest, folders_above};
use plori_workspace::Workspace;

use crate::prompts::tagged;
use crate::transcript::Transcript;

const FILE_NAMES: [&str; 3] = ["REVIEW.md", "AGENTS.md", "CLAUDE.md"];
const MAX_BYTES: usize = 48_000;

pub(crate) async fn load(
    workspace: &Workspace,
    request: &ReviewRequest,
    settings: &Settings,
    diffs: &[FileDiff],
    transcript: &Transcript,
) -> Result<String, Failure> {
    let named = &settings.review_instructions_file.0;
    let folders: BTreeSet<&str> = diffs.iter().flat_map(|diff| folders_above(&diff.file.path)).chain([""]).collect();
    let nearby = folders.iter().flat_map(|folder| FILE_NAMES.map(|name| format!("{folder}{name}")));
    let paths: Vec<String> = [named.clone()].into_iter().chain(nearby).collect();
    let contents = workspace.read_many(&request.base_sha, &paths).await?;
    if contents[0].is_none() && named != DEFAULT_INSTRUCTIONS_FILE {
        transcript.notice(format!("The review-instructions-file {named} is not on the base commit."));
    }
    let files = paths.iter().zip(&contents).filter_map(|(path, content)| {
        let text = String::from_utf8_lossy(content.as_ref()?);
        Some((shown_path(path).into_owned(), text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    });
    let (mut instructions, mut seen, mut free) = (String::new(), HashSet::new(), MAX_BYTES);
    for (origin, text) in [("the workflow's prompt".into(), request.prompt.clone())].into_iter().chain(files) {
        let text = text.trim();
        let only_points_at_another = text.strip_prefix('@').is_some_and(|name| FILE_NAMES.contains(&name));
        if text.is_empty() || only_points_at_another || !seen.insert(text.to_owned()) {
            continue;
        }
        if text.len() > free {
            transcript.notice(format!("Instructions past the limit of {} KB were left out.", MAX_BYTES / 1000));
        }
        if free > 0 {
            instructions += &format!("From {origin}:\n{}", tagged("maintainer-instructions", &clip(text, free)));
        }
        free = free.saturating_sub(text.len());
    }
    Ok(instructions)
}
