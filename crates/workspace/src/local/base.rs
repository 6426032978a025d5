//! Finds the branch that a change would be merged into.

use plori_review::CommitId;

use super::Checkout;
use crate::Error;

const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub struct Base {
    pub name: String,
    pub commit: CommitId,
}

struct Branch<'a> {
    full_name: &'a str,
    commit: &'a str,
    /// Where a remote's HEAD points.
    target: &'a str,
}

impl Checkout {
    /// The default branch, in whichever copy of it, local or remote, `head` is fewest commits ahead of. On that
    /// branch itself it is the remote's copy, or else the branch's own tip.
    pub async fn base(&self, head: &str, head_commit: &CommitId) -> Result<Base, Error> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes"];
        let own = ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", head];
        let (listing, own) = tokio::try_join!(self.git().args(list).answer(), self.git().args(own).answer())?;
        let listing = listing.unwrap_or_default();
        let branches: Vec<_> = listing.lines().filter_map(Branch::parse).collect();
        let default = default_branch(&branches).ok_or_else(|| self.no_base())?;
        let (own, others): (Vec<_>, Vec<_>) =
            (branches.iter().filter(|branch| short_name(branch.full_name) == default))
                .partition(|branch| Some(branch.full_name) == own.as_deref());

        let mut nearest = None;
        for branch in if others.is_empty() { own } else { others } {
            let ahead = self.git().args(["rev-list", "--count", &format!("{}..{head_commit}", branch.commit), "--"]);
            let ahead: u64 = ahead.answer().await?.and_then(|count| count.parse().ok()).unwrap_or(u64::MAX);
            // Remote copies are listed last, and win a tie.
            nearest = nearest.filter(|&(fewest, _)| fewest < ahead).or(Some((ahead, branch)));
        }
        let base = nearest.and_then(|(_, branch)| {
            let name = branch.full_name.splitn(3, '/').nth(2)?.to_owned();
            Some(Base { name, commit: branch.commit.parse().ok()? })
        });
        base.ok_or_else(|| self.no_base())
    }

    fn no_base(&self) -> Error {
        Error::Invalid(match self.is_shallow() {
            true => "This shallow clone has no base branch. Fetch it with its history (in a workflow, check out with \
                     `fetch-depth: 0`), or name a commit with --base."
                .into(),
            false => format!("There is no branch named {}. Name the base with --base.", USUAL_NAMES.join(", ")),
        })
    }
}

impl<'a> Branch<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self { full_name: words.next()?, commit: words.next()?, target: words.next().unwrap_or_default() })
    }
}

fn default_branch<'a>(branches: &[Branch<'a>]) -> Option<&'a str> {
    let named = |name: &str| branches.iter().find(|branch| branch.full_name == name);
    let declared = named("refs/remotes/upstream/HEAD").or_else(|| named("refs/remotes/origin/HEAD"));
    let declared = declared.map(|head| short_name(head.target)).filter(|name| !name.is_empty());
    let exists = |name: &&str| branches.iter().any(|branch| short_name(branch.full_name) == *name);
    let only = || match branches {
        [branch] => branch.full_name.strip_prefix("refs/heads/"),
        _ => None,
    };
    declared.or_else(|| USUAL_NAMES.into_iter().find(exists)).or_else(only)
}

/// A branch's name without its remote's.
fn short_name(full_name: &str) -> &str {
    let remote = || Some(full_name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full_name.strip_prefix("refs/heads/").or_else(remote).unwrap_or_default()
}
