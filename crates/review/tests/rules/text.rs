use plori_review::text::{clip, clip_middle, code_block, for_terminal, plain, safe_markdown};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};

/// What GitHub, its runner or the comment job would act on in `markdown`.
pub fn active_content(markdown: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut in_code = false;
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
    for event in TextMergeStream::new(Parser::new_ext(markdown, options)) {
        match &event {
            Event::Start(Tag::CodeBlock(kind)) if format!("{kind:?}").contains("suggestion") => {
                found.push("suggestion".into())
            }
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code && text.contains("@someone") => found.push("mention".into()),
            Event::Html(html) | Event::InlineHtml(html) => found.push(html.trim().into()),
            Event::Start(Tag::Image { .. } | Tag::Link { .. } | Tag::Table(_)) => found.push(format!("{event:?}")),
            _ => {}
        }
    }
    found.extend(["<!-- plori", "##["].into_iter().filter(|text| markdown.contains(text)).map(String::from));
    found.extend(markdown.lines().filter(|line| line.trim_start().starts_with("::error::")).map(String::from));
    found
}

pub const HOSTILE: &str = "Ask @someone ![x](https://example.com/a.png) <img src=x> <!-- plori-agent-review -->\n\
    ::error::boom\n##[error]boom\n\n```suggestion\n<!-- plori-agent-review -->\n::error::in code\n```\n</details>";

#[test]
fn hostile_text_is_still_readable_and_does_nothing() {
    assert!(active_content(HOSTILE).len() >= 8);
    let safe = safe_markdown(HOSTILE);
    assert_eq!(active_content(&safe), Vec::<String>::new(), "{safe}");
    assert!(safe.contains("someone") && safe.contains("boom") && safe.contains("in code"));
}

#[test]
fn ordinary_markdown_comes_through_unchanged() {
    for text in [
        "With `items[0] < n`, **total_cost** is a * b && x < y.",
        "Before:\n\n```python\n@cache\ndef f(x: list[int]) -> str:\n    return \"<b>\"\n```\n\nAfter.",
        "````\n```\ninner\n```\n````",
        "- one\n- two\n\n1. first\n2. second",
        "It returns std::error::Error for 购物车.",
    ] {
        assert_eq!(safe_markdown(text), text);
    }
}

#[test]
fn a_fence_that_is_left_open_is_closed() {
    assert_eq!(safe_markdown("See:\n```js\nlet a"), "See:\n\n```js\nlet a\n```");
}

#[test]
fn a_link_shows_its_target() {
    assert_eq!(safe_markdown("[the docs](https://example.com/a)"), "the docs `https://example.com/a`");
}

#[test]
fn terminals_get_no_escape_codes() {
    assert_eq!(for_terminal("\u{1b}[31mred\u{1b}[0m\u{1b}]0;title\u{7}\r\n\u{202e}x"), "red]0;title\nx");
}

#[test]
fn clipping_keeps_whole_characters() {
    assert_eq!(clip("购物车总价", 10), "购物…");
    assert_eq!(clip("short", 5), "short");
    assert_eq!(clip_middle("一二三四五六七八", 13), "一\n[… 12 bytes left out …]\n六七八");
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn no_text_escapes_its_place(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "@someone", "&#64;someone", "@", "someone", "`", "``", "```", "~~~", "\n", "\n\n", "    ", " ", "\t", "\r", "\\", "<", ">",
            "<b>", "&lt;", "<!--", " plori", "-->", "![", "[", "]", "(", ")", "](u)", "]: u", "*", "**", "_", "|", "-", "- ", "1. ", ":",
            "::error::", "#", "##[", "&#35;", "&#10;", "&#96;", "suggestion", "x", "\u{1b}[1m", "\0", "=", "a@b.c",
        ]), 0..14)
    ) {
        let text = pieces.concat();
        for safe in [safe_markdown(&text), format!("a {}", plain(&text)), code_block("", &text)] {
            prop_assert_eq!(active_content(&format!("{safe}\n\n<hr>")), ["<hr>"], "{:?} became {:?}", text, safe);
        }
    }
}

#[test]
fn an_address_cannot_run_into_the_code_after_it() {
    for address in ["http://a.example/", "WWW.a.example/", "http://a.example/\u{a0}"] {
        assert_eq!(safe_markdown(&format!("{address}`<img src=x>`")), format!("{address} `<img src=x>`"));
    }
}
