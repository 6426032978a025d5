//! Damaged input for parsers.

/// Separators, escapes, and characters of more than one byte.
const INSERTS: [&str; 22] = [
    "\r", "\n", " ", "\0", "@", "%0a", "%20", "`", "<", "/", ":", "[", "]", ",", ".", "*", "=", "\"", "A", "9", "é",
    "\u{202e}",
];

/// Every text that `text` becomes when it is cut short, or when one character is added, replaced or removed.
pub fn single_edits(text: &str) -> impl Iterator<Item = String> {
    let places = text.char_indices().map(|(at, character)| (at, character.len_utf8())).chain([(text.len(), 0)]);
    let edits = places.flat_map(move |(at, length)| {
        let (before, from, after) = (&text[..at], &text[at..], &text[at + length..]);
        let inserted =
            INSERTS.into_iter().flat_map(move |new| [from, after].map(|rest| format!("{before}{new}{rest}")));
        inserted.chain([before.to_owned(), format!("{before}{after}")])
    });
    edits.filter(move |edit| edit != text)
}
