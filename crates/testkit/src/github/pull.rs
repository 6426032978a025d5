//! What a test can do to a pull request, and see on it.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::payloads::{self, PullView};
use super::world::PullState;
use super::{Comment, PullDetails, Repository, Review, ReviewComment, git, patches};

#[derive(Clone)]
pub struct Pull {
    repository: Repository,
    number: u32,
}

impl Pull {
    pub(super) fn open(repository: Repository, local: &Path, revision: &str, from_fork: bool) -> Self {
        let author = repository.github.user(if from_fork { "stranger" } else { "dev" }).login;
        let details = PullDetails {
            title: "Change the code".into(),
            body: None,
            author: Some(author),
            draft: false,
            labels: Vec::new(),
            open: true,
        };
        let number = repository.with(|state| {
            let number = state.pulls.len() as u32 + 1;
            state.pulls.push(PullState {
                number,
                details,
                from_fork,
                base_sha: String::new(),
                head_sha: String::new(),
                files: HashMap::new(),
                comments: Vec::new(),
                reviews: Vec::new(),
                review_comments: Vec::new(),
            });
            number
        });
        let pull = Self { repository, number };
        pull.push(local, revision);
        pull
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn head_sha(&self) -> String {
        self.with(|state| state.head_sha.clone())
    }

    /// Where the default branch was at the last push to this pull request.
    pub fn base_sha(&self) -> String {
        self.with(|state| state.base_sha.clone())
    }

    /// Force-pushes a revision of the repository at `local` as the new head, and returns its commit.
    pub fn push(&self, local: &Path, revision: &str) -> String {
        let base = self.repository.tip().expect("push to main before opening a pull request");
        let mut refs = vec![format!("refs/pull/{}/head", self.number)];
        refs.extend(self.with(|state| (!state.from_fork).then(|| format!("refs/heads/{}", state.branch()))));
        let git_dir = self.repository.git_dir();
        let head = git::receive(&git_dir, local, revision, &refs);
        let files = patches::changed_files(&git_dir, &base, &head);
        self.with(|state| {
            state.files.insert(head.clone(), files.into());
            state.base_sha = base;
            state.head_sha = head.clone();
        });
        head
    }

    pub fn edit(&self, change: impl FnOnce(&mut PullDetails)) {
        let author = self.with(|state| {
            change(&mut state.details);
            state.details.author.clone()
        });
        if let Some(author) = author {
            self.repository.github.user(&author);
        }
    }

    /// Adds a comment as that user, and returns its id.
    pub fn comment(&self, login: &str, body: &str) -> u64 {
        let author = self.repository.github.user(login).login;
        let id = self.repository.github.world().next_id();
        self.with(|state| {
            state.comments.push(Comment { id, author, body: body.into(), edits: 0, reactions: Vec::new() })
        });
        id
    }

    /// Changes a comment's text, as anyone with write access can.
    pub fn edit_comment(&self, id: u64, body: &str) {
        let edit = |comment: &mut Comment| (comment.body, comment.edits) = (body.into(), comment.edits + 1);
        self.with(|state| state.comments.iter_mut().filter(|comment| comment.id == id).for_each(edit));
    }

    pub fn comments(&self) -> Vec<Comment> {
        self.with(|state| state.comments.clone())
    }

    pub fn reviews(&self) -> Vec<Review> {
        self.with(|state| state.reviews.clone())
    }

    pub fn review_comments(&self) -> Vec<ReviewComment> {
        self.with(|state| state.review_comments.clone())
    }

    /// The payload of a `pull_request` event.
    pub fn event(&self, action: &str) -> Value {
        self.view(|view| payloads::pull_request_event(view, action))
    }

    /// The payload of the `issue_comment` event for a new comment.
    pub fn comment_event(&self, id: u64) -> Value {
        self.view(|view| payloads::issue_comment_event(view, id))
    }

    /// The payload of the `workflow_run` event that follows this head's `pull_request` workflow.
    pub fn workflow_run_event(&self) -> Value {
        self.view(payloads::workflow_run_event)
    }

    fn with<T>(&self, change: impl FnOnce(&mut PullState) -> T) -> T {
        self.repository.with(|state| change(&mut state.pulls[self.number as usize - 1]))
    }

    fn view(&self, render: impl FnOnce(PullView) -> Value) -> Value {
        let world = self.repository.github.world();
        let repository = &world.repositories[self.repository.index];
        render(PullView { world: &world, repository, pull: &repository.pulls[self.number as usize - 1] })
    }
}
