use plori_workspace::Error;

use crate::{Bench, Run};

async fn project(bench: &Bench) -> Run {
    let long_line = format!("{}needle{}\n", "a".repeat(5000), "b".repeat(5000));
    let files = [
        ("README.md", "--help\nneedle\n"),
        ("app/[id]/page.ts", "const needle = 1;\r\nlast\r\n"),
        ("app/i/page.ts", "no\nNEEDLE 42"),
        ("blob.bin", "needle\0"),
        ("min.js", &long_line),
    ];
    bench.change(|repo| files.iter().fold(repo, |repo, (path, text)| repo.write(path, text)), |repo| repo).await
}

async fn places(run: &Run, pattern: &str, path: Option<&str>) -> Vec<String> {
    let matches = run.workspace.grep(&run.head, pattern, path, 10).await.unwrap();
    matches.hits.iter().map(|hit| format!("{}:{}", hit.path, hit.line)).collect()
}

#[tokio::test]
async fn grep_takes_a_pattern_and_a_file_folder_or_glob() {
    let bench = Bench::new();
    let run = project(&bench).await;
    assert_eq!(places(&run, "needle", None).await, ["README.md:2", "app/[id]/page.ts:1", "min.js:1"]);
    assert_eq!(places(&run, r"(?i)^needle \d+$", Some("./app/")).await, ["app/i/page.ts:2"]);
    assert_eq!(places(&run, ";$|^no$", Some("app/[id]")).await, ["app/[id]/page.ts:1"]);
    assert_eq!(places(&run, ";$|^no$", Some("*.ts")).await, ["app/[id]/page.ts:1", "app/i/page.ts:1"]);
    assert_eq!(places(&run, "--help", Some("README.md")).await, ["README.md:1"]);
    assert_eq!(places(&run, r"help\sneedle", None).await, [""; 0]);
    assert!(matches!(run.workspace.grep(&run.head, "total(", None, 9).await, Err(Error::BadPattern(_))));
}

#[tokio::test]
async fn grep_stops_at_its_limit_and_clips_long_lines_around_the_match() {
    let bench = Bench::new();
    let run = project(&bench).await;
    for (limit, more) in [(2, true), (3, false)] {
        let matches = run.workspace.grep(&run.head, "needle", None, limit).await.unwrap();
        assert_eq!((matches.hits.len(), matches.more), (limit, more));
    }
    let hit = run.workspace.grep(&run.head, "needle", Some("min.js"), 1).await.unwrap().hits.remove(0);
    assert_eq!(hit.text, format!("…{}needle{}…", "a".repeat(100), "b".repeat(194)));
}

#[tokio::test]
async fn files_are_listed_and_read_by_their_literal_paths() {
    let bench = Bench::new();
    let run = project(&bench).await;
    let list = |path| run.workspace.list(&run.head, path);
    assert_eq!(list(Some(".")).await.unwrap().join("\n"), bench.repo.git(&["ls-files"]));
    assert_eq!(list(Some("app/i")).await.unwrap(), ["app/i/page.ts"]);
    assert_eq!(list(Some("min.js")).await.unwrap(), ["min.js"]);
    let paths = ["app", "./README.md", "missing", "README.md/x", "app//i/page.ts"].map(String::from);
    let found = [None, Some(b"--help\nneedle\n".to_vec()), None, None, Some(b"no\nNEEDLE 42".to_vec())];
    assert_eq!(run.workspace.read_many(&run.head, &paths).await.unwrap(), found);
}

#[tokio::test]
async fn a_cancelled_read_does_not_confuse_the_next() {
    let bench = Bench::new();
    let run = project(&bench).await;
    run.workspace.history().await;
    for polls in 1..6 {
        let mut read = Box::pin(run.workspace.read(&run.head, "min.js"));
        for _ in 0..polls {
            if futures::poll!(&mut read).is_ready() {
                break;
            }
            tokio::task::yield_now().await;
        }
        drop(read);
        assert_eq!(run.text("README.md").await.unwrap(), "--help\nneedle\n");
    }
}
