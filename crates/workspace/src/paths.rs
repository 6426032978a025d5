//! Git's paths are bytes; ours are text.

use crate::Error;

/// A path as text. A byte that is not UTF-8 becomes U+FFFD and its two hex digits, as do the bytes of a real U+FFFD,
/// so no two files share a name.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("\u{FFFD}{byte:02X}")).collect::<String>();
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        match chunk.valid() {
            valid if valid.contains('\u{FFFD}') => text += &valid.replace('\u{FFFD}', &escape("\u{FFFD}".as_bytes())),
            valid => text += valid,
        }
        text += &escape(chunk.invalid());
    }
    text
}

/// The names in a path that a caller gave. `..` and the root of an absolute path are names that no folder holds.
pub(crate) fn names(path: &str) -> impl Iterator<Item = &str> {
    path.starts_with('/').then_some("/").into_iter().chain(path.split('/').filter(|name| !matches!(*name, "" | ".")))
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Git's own commands never record such names; only a hand-made tree holds them.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.contains('/') || !plori_review::is_repository_path(name) {
        return Err(malformed(name));
    }
    Ok(())
}

pub(crate) fn malformed(name: &str) -> Error {
    let name = plori_review::text::clip(name, 200);
    Error::Invalid(format!("The commit holds an entry that Git cannot check out: {name:?}. `git fsck` says more."))
}

/// The fields of output that Git wrote with `-z`.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|field| field.strip_suffix(&[0]).unwrap_or(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_escaped_form_of_another() {
        assert_eq!(decode("año/b.py".as_bytes()), "año/b.py");
        assert_eq!(decode(b"a\xff.py"), "a\u{FFFD}FF.py");
        assert_ne!(decode(b"a\xff.py"), decode("a\u{FFFD}FF.py".as_bytes()));
    }

    #[test]
    fn no_two_short_names_decode_alike() {
        let pieces: [&[u8]; 9] = [b"", b"F", b"EF", b"BF", b"\xff", b"\xef", b"\xbf", b"\xbd", "é".as_bytes()];
        let mut names = std::collections::BTreeSet::from([Vec::new()]);
        for _ in 0..5 {
            names = names.iter().flat_map(|name| pieces.map(|piece| [name, piece].concat())).collect();
        }
        let decoded: std::collections::BTreeSet<_> = names.iter().map(|name| decode(name)).collect();
        assert_eq!(decoded.len(), names.len());
    }
}
