//! Reads the patches that Git prints.

use super::{Hunk, Line};

/// One file's part of a patch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// What follows `diff --git `.
    pub header: String,
    pub binary: bool,
    pub hunks: Vec<Hunk>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("Git's patch is malformed: {0}")]
pub struct Malformed(&'static str);

/// Splits the output of `git diff` into files and numbers their lines. Bytes that are not UTF-8 become U+FFFD.
pub fn parse(patch: &[u8]) -> Result<Vec<Section>, Malformed> {
    let mut sections: Vec<Section> = Vec::new();
    let mut lines = patch.strip_suffix(b"\n").unwrap_or(patch).split(|&byte| byte == b'\n');
    while let Some(line) = lines.next() {
        if let Some(header) = line.strip_prefix(b"diff --git ") {
            sections.push(Section { header: text(header), binary: false, hunks: Vec::new() });
        } else if let Some(section) = sections.last_mut() {
            if line.starts_with(b"@@ ") {
                section.hunks.push(hunk(&text(line), &mut lines)?);
            }
            section.binary |= line.starts_with(b"Binary files ");
        }
    }
    Ok(sections)
}

/// The header's counts decide where a hunk ends, so no content can pass for a header.
fn hunk<'a>(header: &str, patch: &mut impl Iterator<Item = &'a [u8]>) -> Result<Hunk, Malformed> {
    let (mut old, mut new, heading) = ranges(header).ok_or(Malformed("a hunk's header has no ranges"))?;
    let mut lines = Vec::new();
    while !old.is_empty() || !new.is_empty() {
        let (sign, content) = patch.next().and_then(<[u8]>::split_first).ok_or(Malformed("a hunk ends early"))?;
        let next =
            |numbers: &mut Numbers| numbers.next().map(Some).ok_or(Malformed("a hunk is longer than its header says"));
        let (old, new) = match sign {
            b' ' => (next(&mut old)?, next(&mut new)?),
            b'-' => (next(&mut old)?, None),
            b'+' => (None, next(&mut new)?),
            // "\ No newline at end of file"
            b'\\' => continue,
            _ => return Err(Malformed("a hunk's line has no sign")),
        };
        lines.push(Line { old, new, text: text(content) });
    }
    Ok(Hunk { heading: heading.trim().to_owned(), lines })
}

type Numbers = std::ops::Range<u32>;

fn ranges(header: &str) -> Option<(Numbers, Numbers, &str)> {
    let (ranges, heading) = header.strip_prefix("@@ -")?.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    Some((numbers(old)?, numbers(new)?, heading))
}

fn numbers(range: &str) -> Option<Numbers> {
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    let start: u32 = start.parse().ok()?;
    Some(start..start.checked_add(count.parse().ok()?)?)
}

fn text(line: &[u8]) -> String {
    String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PATCH: &[u8] = b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +7,3 @@ def f():\n keep\r\n--- a/y\n\
        \\ No newline at end of file\n+++ b/y\n+diff --git a/y b/y\n\
        diff --git a/z b/z\nBinary files a/z and b/z differ\n";

    #[test]
    fn content_that_looks_like_a_header_stays_content() {
        let sections = parse(PATCH).unwrap();
        let hunk = &sections[0].hunks[0];
        let lines: Vec<_> = hunk.lines.iter().map(|line| (line.old, line.new, line.text.as_str())).collect();
        assert_eq!(
            lines,
            [
                (Some(7), Some(7), "keep"),
                (Some(8), None, "-- a/y"),
                (None, Some(8), "++ b/y"),
                (None, Some(9), "diff --git a/y b/y")
            ]
        );
        assert_eq!(hunk.heading, "def f():");
        assert_eq!(sections.iter().map(|section| section.binary).collect::<Vec<_>>(), [false, true]);
    }

    #[test]
    fn a_hunk_that_disagrees_with_its_header_is_refused() {
        for hunk in ["@@ -1,2 +1,2 @@\n a\n", "@@ -1 +1,2 @@\n-a\n-b\n", "@@ -4294967295,2 +1 @@\n", "@@ x @@\n"] {
            assert!(parse(format!("diff --git a/x b/x\n{hunk}").as_bytes()).is_err(), "{hunk}");
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_damaged_patch_is_refused_or_numbered_in_order(
            edits in prop::collection::vec((0..PATCH.len(), prop::sample::select(&b"\n\r +-@\\,019\xff\0"[..])), 1..5),
            length in PATCH.len() / 2..=PATCH.len(),
        ) {
            let mut patch = PATCH.to_vec();
            edits.into_iter().for_each(|(place, byte)| patch[place] = byte);
            for hunk in parse(&patch[..length]).unwrap_or_default().iter().flat_map(|section| &section.hunks) {
                for side in [crate::Side::Old, crate::Side::New] {
                    let numbers: Vec<_> = hunk.lines.iter().filter_map(|line| line.number(side)).collect();
                    prop_assert!(numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]));
                }
            }
        }
    }
}
