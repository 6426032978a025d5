//! Loads the settings from the base commit, and checks a new settings file that the pull request brings.

use std::collections::BTreeMap;

use plori_review::diff::ChangedFile;
use plori_review::settings::{self, Settings};
use plori_review::{CommitId, Failure, ReviewRequest};
use plori_workspace::Workspace;

use crate::transcript::Transcript;

pub(crate) enum Configured {
    Review(Box<Settings>, Vec<ChangedFile>),
    /// Why there is nothing to do.
    Skip(String),
}

pub(crate) async fn configure(
    workspace: &Workspace,
    request: &ReviewRequest,
    merge_base: &CommitId,
    transcript: &Transcript,
) -> Result<Configured, Failure> {
    let path = settings::config_file(&request.settings)?;
    let (file, changes) =
        tokio::try_join!(workspace.read(&request.base_sha, &path), workspace.changes(merge_base, &request.head_sha))?;
    if file.is_none() && path != settings::DEFAULT_CONFIG_FILE {
        transcript.notice(format!("The config-file {path} is not on the base commit, so it was not used."));
    }
    let is_edited = changes.iter().any(|change| change.path == path || change.old_path() == Some(&path));
    let proposed = match is_edited {
        true => Some(workspace.read(&request.head_sha, &path).await?.unwrap_or_default()),
        false => None,
    };
    let loaded = match settings::load(&path, &file.unwrap_or_default(), &request.settings) {
        Ok(loaded) => loaded,
        Err(_) if proposed.as_ref().is_some_and(|file| settings::load(&path, file, &request.settings).is_ok()) => {
            return Ok(Configured::Skip(format!(
                "This pull request repairs {path}, which is broken on the base branch. It was not reviewed, because settings come from the base. Reviews resume once it is merged."
            )));
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(proposed) = proposed {
        let problems = settings::load(&path, &proposed, &BTreeMap::new());
        for problem in problems.map_or_else(|error| vec![error.to_string()], |proposed| proposed.notices) {
            transcript.notice(format!("In this change's settings: {problem}"));
        }
    }
    loaded.notices.into_iter().for_each(|notice| transcript.notice(notice));
    Ok(match loaded.settings.reason_to_skip(request) {
        Some(reason) => Configured::Skip(reason),
        None => Configured::Review(Box::new(loaded.settings), changes),
    })
}
