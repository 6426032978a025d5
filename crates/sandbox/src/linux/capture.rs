//! Keeps both ends of an output of any size, in constant memory.

/// Two ends and the note between them stay under 32,000 bytes.
const END: usize = 15_950;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(END - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(END)..]);
        self.tail.drain(..self.tail.len().saturating_sub(END));
    }

    pub fn text(&self) -> String {
        let kept = [&self.head[..], &self.tail[..]].concat();
        let text = String::from_utf8_lossy(&kept).replace('\0', "\u{fffd}");
        if self.total == kept.len() as u64 && text.len() <= 2 * END {
            return text;
        }
        // A byte that is not text takes three once replaced, so the ends are cut again.
        let head = &text[..text.floor_char_boundary(END)];
        let tail = &text[text.ceil_char_boundary(text.len() - END)..];
        let omitted = self.total.saturating_sub((head.len() + tail.len()) as u64);
        format!("{head}\n[... about {omitted} bytes omitted ...]\n{tail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_in_any_pieces_give_both_ends_within_32_kb() {
        for filler in [&b"x"[..], "é".as_bytes(), b"\xff", b"\0"] {
            for (count, piece) in [(0, 1), (10, 3), (12_000, 7), (31_892, 4096), (31_893, 1 << 16), (500_000, 1 << 16)]
            {
                let bytes = [b"first", &filler.repeat(count)[..], b"end"].concat();
                let mut capture = Capture::default();
                bytes.chunks(piece).for_each(|piece| capture.push(piece));
                let text = capture.text();
                assert!(text.starts_with("first") && text.ends_with("end") && !text.contains('\0'));
                assert!(text.len() <= 32_000, "{} bytes", text.len());
                if filler == b"x" {
                    assert_eq!(text.as_bytes() == bytes, bytes.len() <= 2 * END);
                }
            }
        }
    }
}
