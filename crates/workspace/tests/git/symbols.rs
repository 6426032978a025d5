use plori_workspace::{Hit, OutsideUse};

use crate::Bench;

/// In each file, line 1 is a comment, line 2 defines `total`, line 3 uses it, and line 4 holds it in a string.
const SOURCES: [(&str, &str); 8] = [
    ("a.go", "package a // total\nfunc (c Cart) total() int { return 1 }\nfunc f() { c.total() }\nvar s = \"total\"\n"),
    ("a.java", "class A { // total\nint total() { return 1; }\nvoid f() { int total = 1; }\nString s = \"total\"; }\n"),
    ("a.js", "// total\nexport const total = () => 1;\ncart.total();\nlet s = 'total';\n"),
    ("a.py", "# total\ndef total(): pass\ndef f(): total = 1\ns = 'total'\n"),
    (
        "a.rs",
        "// total\nimpl Cart { fn total() {} }\nfn f() { Cart::total(); subtotal(); }\nconst S: &str = \"total\";\n",
    ),
    ("a.ts", "// total\ninterface Cart { total(): number }\nconst n: number = cart.total();\nlet s = 'total';\n"),
    ("a.tsx", "// total\nfunction total(): number { return 1 }\nconst v = <b>{total()}</b>;\nlet s = 'total';\n"),
    ("A.rb", "# sum\ndef self.total; end\nputs total\nsubtotal\n"),
];

fn places(hits: &[Hit]) -> Vec<(&str, u32)> {
    hits.iter().map(|hit| (hit.path.as_str(), hit.line)).collect()
}

#[tokio::test]
async fn definitions_are_told_from_uses_comments_and_strings() {
    let bench = Bench::new();
    let run =
        bench.change(|repo| SOURCES.iter().fold(repo, |repo, (path, text)| repo.write(path, text)), |repo| repo).await;
    for name in ["total", "Cart::total", "cart.total()"] {
        let symbol = run.workspace.find_symbol(&run.head, name, 8).await.unwrap();
        assert_eq!(places(&symbol.definitions), SOURCES.map(|(path, _)| (path, 2)));
        assert_eq!(places(&symbol.uses), SOURCES.map(|(path, _)| (path, 3)));
        assert!(!symbol.more);
    }
    assert_eq!(run.workspace.find_symbol(&run.head, "t*(", 8).await.unwrap(), Default::default());
}

#[tokio::test]
async fn many_uses_do_not_hide_a_later_definition() {
    let bench = Bench::new();
    let late = "class Cart:\n    RATE = 2\n";
    let run = bench.change(|repo| repo.write("a.py", "x.RATE\n".repeat(50)).write("z.py", late), |repo| repo).await;
    let symbol = run.workspace.find_symbol(&run.head, "RATE", 3).await.unwrap();
    assert_eq!((places(&symbol.definitions), symbol.uses.len(), symbol.more), (vec![("z.py", 2)], 3, true));
}

#[tokio::test]
async fn changed_and_removed_definitions_name_their_users_outside_the_diff() {
    let cart = "class Cart:\n    def total(self):\n        return 1\n\n    def count(self):\n        return 2\n";
    let bench = Bench::new();
    let run = bench
        .change(
            |repo| {
                repo.write("shop/cart.py", cart).write("shop/old.py", "def legacy(): pass\ndef unused(): pass\n");
                repo.write("shop/pay.py", "Cart().total() + Cart().count()\n").write("shop/other.go", "total()\n");
                repo.write("api/view.py", "legacy(cart.total)\n").write("shop/edited.py", "total\n")
            },
            |repo| {
                repo.write("shop/cart.py", cart.replace("return 1", "return 3")).remove("shop/old.py");
                repo.write("shop/edited.py", "total + 1\n")
            },
        )
        .await;
    let used = |name: &str, paths: &[&str]| OutsideUse {
        name: name.into(),
        paths: paths.iter().map(ToString::to_string).collect(),
        more: false,
    };
    assert_eq!(
        run.workspace.outside_uses(&run.merge_base, &run.head, &run.diffs().await).await,
        [used("legacy", &["api/view.py"]), used("total", &["shop/pay.py", "api/view.py"])]
    );
}
