use plori_review::bundle::{Part, json_size, pack};
use plori_review::diff::{ChangedFile, FileDiff, Hunk, Line, Patch, Status};
use proptest::prelude::*;

fn added(path: &str, hunks: &[Vec<String>]) -> FileDiff {
    let mut numbers = 1..;
    let mut line = |text: &String| Line { old: None, new: numbers.next(), text: text.clone() };
    let hunks =
        hunks.iter().map(|lines| Hunk { heading: "fn \"a\"".into(), lines: lines.iter().map(&mut line).collect() });
    FileDiff { file: ChangedFile { path: path.into(), status: Status::Added }, patch: Patch::Text(hunks.collect()) }
}

#[test]
fn a_folder_stays_together_when_it_fits_one_bundle() {
    let lines = [vec!["x".repeat(100)]];
    let diffs = ["a/1", "b/1", "b/2"].map(|path| added(path, &lines));
    let bundles = pack(diffs.iter().map(Part::whole).collect(), 400);
    let paths: Vec<Vec<&str>> =
        bundles.iter().map(|bundle| bundle.parts.iter().map(|part| &*part.diff.file.path).collect()).collect();
    assert_eq!(paths, [vec!["a/1"], vec!["b/1", "b/2"]]);
}

#[test]
fn a_file_name_cannot_pass_for_more_of_the_diff() {
    let diff = added("a\n=== b", &[vec!["x".into()]]);
    assert_eq!(pack(vec![Part::whole(&diff)], 1000)[0].render(), "=== \"a\\n=== b\" (added)\n@@ fn \"a\"\n1 +x\n");
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn every_line_is_in_one_bundle_and_every_bundle_fits(
        files in prop::collection::vec(prop::collection::vec(prop::collection::vec("[a\"\\\\\té\u{1}]{0,20}", 1..12), 1..4), 1..6),
        capacity in 250..2000usize,
    ) {
        let diffs: Vec<FileDiff> = files.iter().enumerate().map(|(n, hunks)| added(&format!("d{n}/f"), hunks)).collect();
        let bundles = pack(diffs.iter().map(Part::whole).collect(), capacity);
        for bundle in &bundles {
            prop_assert!(json_size(&bundle.render()) <= capacity);
        }
        let packed: Vec<&Line> = bundles.iter().flat_map(|bundle| &bundle.parts).flat_map(Part::lines).collect();
        let all: Vec<&Line> = diffs.iter().flat_map(FileDiff::hunks).flat_map(|hunk| &hunk.lines).collect();
        prop_assert_eq!(packed, all);
    }
}
