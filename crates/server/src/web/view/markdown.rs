//! A model's Markdown as HTML that can neither run nor load anything.

use std::sync::LazyLock;

use askama::filters::Safe;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

static SANITISER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .rm_tags(["img"])
        .url_schemes(["http", "https"].into())
        .url_relative(ammonia::UrlRelative::Deny)
        .link_rel(Some("nofollow noopener noreferrer"));
    sanitiser
});

/// Raw HTML is shown as it was written, so that `Vec<String>` in a sentence is not lost. An image becomes its caption.
pub(crate) fn markdown(text: &str) -> Safe<String> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => Some(Event::Text(raw)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Safe(SANITISER.clean(&html).to_string())
}

#[cfg(test)]
mod tests {
    use super::markdown;

    #[test]
    fn markup_stays_text() {
        for (written, shown) in [
            ("a Vec<String> and `x < 1`", "<p>a Vec&lt;String&gt; and <code>x &lt; 1</code></p>"),
            ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>"),
            ("![a chart](https://example.com/x.png)", "<p>a chart</p>"),
            ("[go](javascript:alert(1))", r#"<p><a rel="nofollow noopener noreferrer">go</a></p>"#),
            ("[go](/login/link?t=x)", r#"<p><a rel="nofollow noopener noreferrer">go</a></p>"#),
        ] {
            assert_eq!(markdown(written).0.trim(), shown);
        }
    }
}
