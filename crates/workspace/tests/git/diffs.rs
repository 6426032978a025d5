use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use plori_review::Side;
use plori_review::diff::{self, Status};
use plori_workspace::{Error, Limits};

use crate::server::Kind;
use crate::{Bench, numbered};

#[tokio::test]
async fn odd_paths_keep_their_real_names() {
    let names =
        ["*", "--output=x", ":(glob)**", "a\"b\\c\td\ne", "docs/año nuevo/añadir.py", "plan b/x.py", "x b/y.py"];
    let bench = Bench::new();
    let run = bench
        .change(
            |repo| repo,
            |repo| {
                repo.write(OsStr::from_bytes(b"z\xfe"), "fe\n").write(OsStr::from_bytes(b"z\xff"), "ff\n");
                names.iter().fold(repo, |repo, name| repo.write(name, "new\n"))
            },
        )
        .await;
    let mut expected = names.map(|name| format!("{name}: +1 new")).to_vec();
    expected.extend(["z\u{FFFD}FE: +1 fe".into(), "z\u{FFFD}FF: +1 ff".into()]);
    assert_eq!(run.summary().await, expected);
    for diff in run.diffs().await {
        let alone = run.workspace.diffs(&run.merge_base, &run.head, std::slice::from_ref(&diff.file)).await.unwrap();
        assert_eq!(run.text(&diff.file.path).await.unwrap().trim(), diff.hunks()[0].lines[0].text);
        assert_eq!(alone, [diff]);
    }
}

#[tokio::test]
async fn a_rename_shows_only_its_edit_and_a_deletion_its_old_lines() {
    let edited = numbered(20).replace("line 9\n", "nine\n");
    let bench = Bench::new();
    let run = bench
        .change(
            |repo| repo.write("old name.py", numbered(20)).write("gone.py", "a\nb\n"),
            |repo| repo.remove("old name.py").write("new/name.py", edited).remove("gone.py"),
        )
        .await;
    assert_eq!(run.summary().await, ["gone.py: -1 a -2 b", "new/name.py: -9 line 9 +9 nine"]);
    let statuses: Vec<_> = run.diffs().await.into_iter().map(|diff| diff.file.status).collect();
    assert_eq!(statuses, [Status::Deleted, Status::Renamed { from: "old name.py".into() }]);
}

#[tokio::test]
async fn line_ends_odd_bytes_and_header_like_lines_keep_their_numbers() {
    let bench = Bench::new();
    let run = bench
        .change(
            |repo| repo.write("crlf", "a\r\nb\r\n").write("end", "a\nb").write("signs", "-- a/x\nkeep\n"),
            |repo| {
                repo.write("crlf", "a\r\nc\r\nb\r\n").write("end", "a\nb\nc").write("latin", b"caf\xff\nok\n");
                repo.write("signs", "keep\n++ b/x\n-- y\n")
            },
        )
        .await;
    assert_eq!(
        run.summary().await,
        ["crlf: +2 c", "end: -2 b +2 b +3 c", "latin: +1 caf\u{FFFD} +2 ok", "signs: -1 -- a/x +2 ++ b/x +3 -- y"]
    );
}

#[tokio::test]
async fn a_change_without_text_says_why() {
    let pointer =
        |digit: &str| format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n", digit.repeat(64));
    let bench = Bench::new();
    let repo = &bench.repo;
    let commit = |submodule: &str| {
        repo.git(&["add", "--all"]);
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},module", submodule.repeat(40))]);
        repo.git(&["commit", "--quiet", "--message", "change"]);
        repo.head().parse().unwrap()
    };
    repo.write("model.bin", pointer("a")).write("run.sh", "true\n").write("from", numbered(5));
    repo.write("was-binary", b"\0\x01").symlink("was-link", "from");
    let base = commit("1");
    repo.write("data.gz", b"\x1f\x8b\x08\0\0\0").write("empty", "").write("model.bin", pointer("b"));
    repo.executable("run.sh").rename("from", "to").symlink("link", "/etc/passwd").write("was-binary", "text\n");
    repo.remove("was-link").write("was-link", "code\n").write("huge.txt", "x\n".repeat(17 << 20));
    repo.write("disguised", "version https://git-lfs.github.com/spec/v1\nrm x\n");
    let run = bench.run(&base, &commit("2")).await;
    assert_eq!(
        run.summary().await,
        [
            "data.gz: binary file",
            "disguised: +1 version https://git-lfs.github.com/spec/v1 +2 rm x",
            "empty: empty file",
            "huge.txt: too large to read",
            "link: symbolic link",
            "model.bin: Git LFS pointer",
            "module: submodule",
            "run.sh: only its mode changed",
            "to: renamed without edits",
            "was-binary: +1 text",
            "was-link: +1 code",
        ]
    );
    let refusal = run.workspace.read(&run.head, "huge.txt").await.unwrap_err();
    assert_eq!(refusal.to_string(), "huge.txt is over the limit of 32 MiB.");
}

#[tokio::test]
async fn one_line_of_a_large_file_gives_a_small_patch() {
    let (text, bench) = (numbered(200_000), Bench::new());
    let edited = text.replace("line 123456\n", "edit\n");
    let run = bench.change(|repo| repo.write("big", &text), |repo| repo.write("big", edited)).await;
    assert_eq!(run.summary().await, ["big: -123456 line 123456 +123456 edit"]);
    assert_eq!(run.diffs().await[0].hunks()[0].lines.len(), 8);
}

#[tokio::test]
async fn a_thousand_files_and_fifty_thousand_lines_all_arrive() {
    let bench = Bench::new();
    let base = bench.commit();
    let file = |number| format!("M 100644 inline src/{number:04}.py\ndata <<END\n{}file {number}\nEND\n", numbered(49));
    let header = format!("commit refs/heads/topic\ncommitter T <t@example.com> 1 +0000\ndata 0\nfrom {base}\n");
    bench.plumb("fast-import --quiet", header + &(0..1000).map(file).collect::<String>());
    let diffs = bench.run(&base, &bench.repo.git(&["rev-parse", "topic"]).parse().unwrap()).await.diffs().await;
    assert_eq!(diffs.len(), 1000);
    for (number, diff) in diffs.iter().enumerate() {
        let last = &diff.hunks()[0].lines[49];
        assert_eq!((&diff.file.path, last.new), (&format!("src/{number:04}.py"), Some(50)));
        assert_eq!(last.text, format!("file {number}"));
    }
}

#[tokio::test]
async fn a_diff_over_a_limit_is_refused() {
    for (limits, message) in [
        (Limits { diff_bytes: 1000, ..Limits::default() }, "The diff is over the limit of 1000 bytes."),
        (Limits { changed_files: 1, ..Limits::default() }, "The change is over the limit of 1 files."),
    ] {
        let bench = Bench::with(Kind::Modern, limits);
        let run = bench.change(|repo| repo, |repo| repo.write("a", numbered(500)).write("b", "b\n")).await;
        let outcome = run.try_diffs().await;
        assert!(matches!(&outcome, Err(Error::TooLarge(refusal)) if refusal.starts_with(message)), "{outcome:?}");
    }
}

#[tokio::test]
async fn attributes_count_only_in_the_commit_that_is_asked() {
    let rules = "[attr]built linguist-generated\r\ngen/** linguist-generated=true\ngen/mine.py -linguist-generated\n\
                 \"with space.py\" built\n*.js linguist-vendored\nno.js linguist-vendored=false\n";
    let bench = Bench::new();
    let run = bench
        .change(
            |repo| repo.write(".gitattributes", rules).write("sub/.gitattributes", "*.pb linguist-generated\n"),
            |repo| repo.write(".gitattributes", "* -diff linguist-generated\n").write("a.py", "code\n"),
        )
        .await;
    assert_eq!(run.summary().await[1], "a.py: +1 code");
    assert_eq!(run.workspace.grep(&run.head, "code", None, 9).await.unwrap().hits.len(), 1);
    let paths = ["a.py", "gen/x.py", "gen/mine.py", "with space.py", "lib/v.js", "no.js", "sub/a.pb", "a.pb", ":(x)a"];
    let generated = run.workspace.generated(&run.merge_base, &paths.map(String::from)).await.unwrap();
    assert_eq!(generated, ["gen/x.py", "with space.py", "lib/v.js", "sub/a.pb"].map(String::from).into());
}

/// Few different lines, so that Git has many ways to align them.
fn random_line(random: &mut fastrand::Rng) -> Vec<u8> {
    const TEXTS: [&[u8]; 12] = [
        b"",
        b"}",
        b"a",
        b"    b",
        b"++ b/x",
        b"-- a/x",
        b"@@ -1 +1 @@",
        b"diff --git a/1 b/1",
        b"\\ No newline at end of file",
        b"Binary files a and b differ",
        b"\xff",
        b"lone\rreturn",
    ];
    [TEXTS[random.usize(..TEXTS.len())], if random.u8(..5) == 0 { b"\r\n" } else { b"\n" }].concat()
}

#[tokio::test]
async fn line_numbers_agree_with_git_and_the_files_over_random_edits() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut edit = || {
        let old: Vec<_> = (0..random.usize(..60)).map(|_| random_line(&mut random)).collect();
        let mut new = old.clone();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=new.len());
            let end = new.len().min(start + random.usize(..4));
            new.splice(start..end, (0..random.usize(..4)).map(|_| random_line(&mut random)).collect::<Vec<_>>());
        }
        [old, new].map(|lines| lines.concat()).map(|text| text[..text.len().saturating_sub(random.usize(..2))].to_vec())
    };
    let files: Vec<_> = (0..300).map(|_| edit()).collect();
    let bench = Bench::new();
    let [base, head] = [0, 1].map(|side| {
        files.iter().enumerate().for_each(|(name, texts)| _ = bench.repo.write(name.to_string(), &texts[side]));
        bench.commit()
    });
    let diffs = bench.run(&base, &head).await.diffs().await;
    let by_git = bench.repo.command().args(["diff", base.as_str(), head.as_str()]).output().unwrap().stdout;
    let by_git = diff::parse(&by_git).unwrap();
    assert!(diffs.len() > 250 && diffs.len() == by_git.len());

    for (diff, by_git) in diffs.iter().zip(by_git) {
        assert_eq!(diff.hunks(), by_git.hunks);
        let lines: Vec<_> = diff.hunks().iter().flat_map(|hunk| &hunk.lines).collect();
        let texts = &files[diff.file.path.parse::<usize>().unwrap()];
        let [old, new] = [(Side::Old, '-', &texts[0]), (Side::New, '+', &texts[1])].map(|(side, sign, text)| {
            let text = String::from_utf8_lossy(text);
            let mut kept: Vec<_> = text.lines().map(|line| Some(line.trim_end_matches('\r').to_owned())).collect();
            for (line, number) in lines.iter().filter_map(|line| Some((line, line.number(side)? as usize))) {
                assert_eq!(kept[number - 1].as_ref(), Some(&line.text), "file {}", diff.file.path);
                kept[number - 1].take_if(|_| line.sign() == sign);
            }
            kept.into_iter().flatten().collect::<Vec<_>>()
        });
        assert_eq!(old, new, "the lines that file {} does not mark as changed", diff.file.path);
    }
}
