//! What `deploy/up --demo` shows.

use std::path::Path;

use plori_testkit::demo;
use plori_testkit::service::Service;

use crate::scene::{BUG_TITLE, CLEAN, PLORI, ROOT, assert_has};

#[test]
fn the_demo_reproduces_a_bug_verifies_its_fix_and_closes_it() {
    let mut printed = Vec::new();
    let running = demo::play(Service::builder(PLORI), &Path::new(ROOT).join("action"), None, &mut printed).unwrap();
    let printed = String::from_utf8(printed).unwrap();

    let (first, second) = printed.split_once("pushes a fix").unwrap();
    assert_has(first, &["scripted", BUG_TITLE, "passes before this change and fails after it", "Fix verified", "1499"]);
    assert_has(second, &[CLEAN, "starts: **Fixed**"]);
    let link = second.trim().rsplit_once(running.service.url()).unwrap().1;
    assert_eq!(running.service.get(link).unwrap().0, 200);
}
