use plori_review::{TrackedFinding, anchor};

use crate::{finding, source};

const CODE: &str = "def a():\n    x = load()\n    return x\n\ndef b():\n    y = 1\n    return x\n";

#[test]
fn a_quote_corrects_its_line_when_it_is_plain_what_was_meant() {
    let code = source(CODE);
    for (line, end_line, quote, expected) in [
        (2, None, "x = load()", 2..=2),
        (5, None, "  x  = load()", 2..=2),
        (900, None, "load()", 2..=2),
        (7, None, "return x", 7..=7),
        (1, None, "x = load()\r\nreturn x\r\n", 2..=3),
        (1, Some(3), "x = load()", 1..=3),
        (3, Some(4), "x = load()", 2..=3),
        (6, None, "6 +    y = 1\n7      return x", 6..=7),
        (0, Some(u32::MAX), "y = 1", 6..=7),
    ] {
        assert_eq!(anchor(&code, line, end_line, quote), Ok(expected), "{quote:?}");
    }
}

#[test]
fn a_quote_that_is_absent_or_ambiguous_is_refused() {
    let code = source(CODE);
    assert_eq!(
        anchor(&code, 2, None, "x = save()").unwrap_err(),
        "the quote is not in that file. Line 2 is:     x = load()"
    );
    assert_eq!(
        anchor(&code, 5, None, "return x").unwrap_err(),
        "the quote is not at line 5 but at lines 3, 7. Say which."
    );
    assert!(anchor(&code, 4, None, " \n").unwrap_err().contains("empty"));
    assert!(anchor(&code, 4, None, "4 +").is_err());
}

#[test]
fn a_replacement_keeps_the_rest_of_the_file_byte_for_byte() {
    let replaced = |bytes: &[u8], lines, text| plori_review::Source::new(bytes.into()).with_replacement(lines, text);
    assert_eq!(replaced(b"a\r\nb\r\n\xff\r\n", 2..=2, "x\ny\n"), b"a\r\nx\r\ny\r\n\xff\r\n");
    assert_eq!(replaced(b"a\r\nb", 2..=2, "x\ny"), b"a\r\nx\r\ny");
    assert_eq!(replaced(b"\xef\xbb\xbfa\nb\nc\n", 1..=2, "x"), b"\xef\xbb\xbfx\nc\n");
}

#[test]
fn a_finding_follows_its_code_and_notices_when_that_changes() {
    for (line, now, expected) in [
        (2, format!("import os\n\n{CODE}"), (true, 4)),
        (7, format!("import os\n{CODE}"), (true, 8)),
        (3, CODE.replace('\n', "\r\n"), (true, 3)),
        (2, format!("import os\n{}", CODE.replace("load()", "fetch(1)")), (false, 3)),
        // Its twin on line 7 must not stand in for it.
        (3, CODE.replacen("return x", "return x or 0", 1), (false, 3)),
        (6, "y = 1 + 1\n".into(), (false, 1)),
        (6, String::new(), (false, 1)),
    ] {
        let mut tracked = TrackedFinding::new(finding(line, line), &source(CODE), &[]);
        assert_eq!((tracked.follow(&source(&now), &[]), tracked.finding.line), expected, "{now:?}");
    }
}
