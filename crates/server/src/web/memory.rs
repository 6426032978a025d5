//! What the agent remembers about a repository.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use plori_store::dashboard::{Repository, Role};
use plori_store::{MAX_MEMORY_NOTES, MAX_NOTE_CHARS, Memory};
use serde::Deserialize;
use uuid::Uuid;

use super::access::AsMember;
use super::view::{Frame, Page, done, format, show};
use crate::AppState;

#[derive(Template)]
#[template(path = "repository/memory.html")]
struct MemoryPage<'a> {
    frame: Frame,
    repository: Repository,
    notes: Vec<Memory>,
    /// A refused note, handed back so that it is not lost.
    draft: &'a str,
}

#[derive(Deserialize)]
pub(super) struct Written {
    note: String,
}

impl Written {
    /// Browsers send a text area's line ends as CRLF, but count each as one character.
    fn checked(&self) -> Result<String, String> {
        let note = self.note.trim().replace("\r\n", "\n");
        match note.chars().count() {
            0 => Err("A note cannot be empty.".to_owned()),
            length if length > MAX_NOTE_CHARS => {
                Err(format!("A note holds at most {MAX_NOTE_CHARS} characters, and this one has {length}."))
            }
            _ => Ok(note),
        }
    }
}

pub(super) async fn page(State(state): State<AppState>, granted: AsMember) -> Page {
    draw(&state, granted.frame, granted.repository, "").await
}

pub(super) async fn add(State(state): State<AppState>, granted: AsMember, Form(written): Form<Written>) -> Page {
    let AsMember { repository, frame, .. } = granted;
    let refusal = match written.checked() {
        Ok(note) if state.store.add_memory(repository.id, &note).await? => {
            return done(&path(&repository), "note-saved");
        }
        Ok(_) => format!("Memory holds at most {MAX_MEMORY_NOTES} notes. Delete one first."),
        Err(refusal) => refusal,
    };
    draw(&state, frame.refusing(refusal), repository, &written.note).await
}

pub(super) async fn edit(
    State(state): State<AppState>,
    granted: AsMember,
    Path((_, note_id)): Path<(Uuid, i64)>,
    Form(written): Form<Written>,
) -> Page {
    let AsMember { repository, frame, .. } = granted;
    let refusal = match written.checked() {
        Ok(note) if state.store.edit_memory(repository.id, note_id, &note).await? => {
            return done(&path(&repository), "note-saved");
        }
        Ok(_) => "That note was deleted meanwhile. You can add your text as a new one.".to_owned(),
        Err(refusal) => refusal,
    };
    draw(&state, frame.refusing(refusal), repository, &written.note).await
}

pub(super) async fn delete(
    State(state): State<AppState>,
    AsMember { repository, .. }: AsMember,
    Path((_, note_id)): Path<(Uuid, i64)>,
) -> Page {
    state.store.delete_memory(repository.id, note_id).await?;
    done(&path(&repository), "note-deleted")
}

async fn draw(state: &AppState, frame: Frame, repository: Repository, draft: &str) -> Page {
    let notes = state.store.memory(repository.id).await?;
    show(frame.status(), MemoryPage { frame, repository, notes, draft })
}

fn path(repository: &Repository) -> String {
    format!("/agent/{}/memory", repository.id)
}
