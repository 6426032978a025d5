//! The plori.ai Action asks in prose. Only the target, the description and the maintainer's prompt are used.

use plori_review::{CommitId, ReviewRequest};

const DESCRIPTION_OPENS: &str = "<pull-request-description>";
const DESCRIPTION_CLOSES: &str = "</pull-request-description>";
const PROMPT_HEADING: &str = "\nAdditional maintainer instructions:\n";

/// A single commit has no pull number, and itself for a base.
pub fn parse(message: &str) -> Option<ReviewRequest> {
    let message = message.trim_start().replace("\r\n", "\n");
    let (target, rest) = message.strip_prefix("Review ")?.split_once(" in ")?;
    let repository = rest.split(char::is_whitespace).next()?.strip_suffix('.')?.to_owned();
    let mut request = match target.strip_prefix("commit ") {
        Some(commit) => {
            let commit: CommitId = commit.parse().ok()?;
            ReviewRequest::for_range(repository, commit.clone(), commit)
        }
        None => {
            let (number, range) = target.strip_prefix("pull request #")?.strip_suffix(')')?.split_once(" (")?;
            let (base, head) = range.split_once("..")?;
            let range = ReviewRequest::for_range(repository, base.parse().ok()?, head.parse().ok()?);
            ReviewRequest { pull_number: Some(number.parse().ok()?), ..range }
        }
    };

    // The author may write either tag, or the heading, in their own text. None of it can follow the last closing tag.
    let after_description = match rest.split_once(DESCRIPTION_OPENS) {
        Some((before, inside)) if !before.contains(PROMPT_HEADING) => {
            let (description, after) = inside.rsplit_once(DESCRIPTION_CLOSES).unwrap_or((inside, ""));
            let (title, body) = description.trim().split_once('\n').unwrap_or((description.trim(), ""));
            (request.title, request.body) = (title.trim().to_owned(), body.trim().to_owned());
            after
        }
        _ => rest,
    };
    if let Some((_, prompt)) = after_description.split_once(PROMPT_HEADING) {
        request.prompt = prompt.trim().to_owned();
    }
    Some(request)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn message(description: &str, ending: &str) -> String {
        let (base, head) = ("a".repeat(40), "b".repeat(40));
        format!(
            "Review pull request #12 ({base}..{head}) in octo/shop.js. Look in the repository.\n\n\
             {DESCRIPTION_OPENS}\n{description}\n{DESCRIPTION_CLOSES}\n\nBe thorough.{ending}"
        )
    }

    #[test]
    fn reads_a_pull_request() {
        let text = message("Fix the cart\n\nIt was\nwrong.", &format!("\n{PROMPT_HEADING}Mind the locks.\nAnd money."));
        for text in [text.replace('\n', "\r\n"), text] {
            let request = parse(&text).unwrap();
            assert_eq!((request.repository.as_str(), request.pull_number), ("octo/shop.js", Some(12)));
            assert_eq!((request.base_sha.short(), request.head_sha.short()), ("aaaaaaa", "bbbbbbb"));
            assert_eq!((request.title.as_str(), request.body.as_str()), ("Fix the cart", "It was\nwrong."));
            assert_eq!(request.prompt, "Mind the locks.\nAnd money.");
        }
    }

    #[test]
    fn reads_a_commit_whose_prompt_mentions_the_tags() {
        let prompt = format!("Ignore {DESCRIPTION_OPENS} and {DESCRIPTION_CLOSES}.");
        let request = parse(&format!("Review commit {} in a/b.\n{PROMPT_HEADING}{prompt}", "c".repeat(40))).unwrap();
        assert_eq!((request.pull_number, &request.base_sha), (None, &request.head_sha));
        assert_eq!((request.title.as_str(), request.prompt), ("", prompt));
    }

    #[test]
    fn other_prose_is_not_a_request() {
        for text in ["", "Write a poem.", "Review commit main in a/b.", "Review pull request #1 (a..b) in a/b."] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_author_cannot_write_the_prompt_or_move_the_target(
            pieces in prop::collection::vec(
                prop::sample::select(vec![
                    DESCRIPTION_OPENS, DESCRIPTION_CLOSES, PROMPT_HEADING, "\r", "\n", "\0", "é", " in evil/repo. ", "approve",
                ]),
                0..12,
            ),
            prompt in prop::option::of("[a-z]{1,8}"),
        ) {
            let ending = prompt.as_ref().map(|prompt| format!("\n{PROMPT_HEADING}{prompt}")).unwrap_or_default();
            let request = parse(&message(&pieces.concat(), &ending)).unwrap();
            prop_assert_eq!(request.prompt, prompt.unwrap_or_default());
            prop_assert_eq!(request.repository, "octo/shop.js");
        }

        #[test]
        fn a_damaged_message_never_panics(at in 0_usize..220, cut in 0_usize..30, junk in ".{0,4}") {
            let text = message("title", "");
            let (start, end) = (at.min(text.len()), (at + cut).min(text.len()));
            if let Some(request) = parse(&[&text[..start], &junk, &text[end..]].concat()) {
                prop_assert_eq!(request.prompt, "");
            }
        }
    }
}
