//! A repository's own copy of the reusable workflow and the Action, for a server that cannot call GitHub.com's.

use plori_review::workflow::{COPY_PATH, Caller};

use super::changes::Changes;

const ACTION_FOLDER: &str = ".github/actions/plori";
const ACTION_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/action_files.rs"));
const SERVICE_WORKFLOW: &str = include_str!("../../../../.github/workflows/review.yml");
const STANDALONE_WORKFLOW: &str = include_str!("../../../../.github/workflows/standalone.yml");

pub fn add(caller: &Caller, changes: &mut Changes) -> anyhow::Result<()> {
    let workflow = if caller.oidc { SERVICE_WORKFLOW } else { STANDALONE_WORKFLOW };
    changes.add(COPY_PATH, &with_local_action(workflow))?;
    changes.add_folder(ACTION_FOLDER, &[ACTION_FILES, &[("LICENSE", include_str!("../../../../LICENSE"))]].concat())
}

/// Enterprise Server has no `$/`, so each job checks the Action out. It comes from the default branch, because some
/// of the jobs can write and must not run a pull request's code.
fn with_local_action(workflow: &str) -> String {
    let steps = format!(
        "    steps:
      - name: Fetch the Action
        uses: actions/checkout@v4
        with:
          ref: ${{{{ github.event.repository.default_branch }}}}
          path: .plori
          sparse-checkout: {ACTION_FOLDER}
          persist-credentials: false
"
    );
    let body: String = workflow.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect();
    let body = body
        .replace("    steps:\n", &steps)
        .replace("uses: $/action", &format!("uses: ./.plori/{ACTION_FOLDER}"))
        .replace(
            "    permissions:\n      pull-requests:",
            "    permissions:\n      contents: read\n      pull-requests:",
        );
    format!("# A copy from Plori {}. To update it: plori init --ghes --replace\n{body}", env!("CARGO_PKG_VERSION"))
}
