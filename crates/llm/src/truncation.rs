//! Notices an endpoint that drops part of a prompt without a word, from the token counts that it reports.

/// Just under the smallest context window that servers default to. One set lower by hand is a power of two.
const SMALLEST_WINDOW: u64 = 2040;

/// What is known of a conversation's true size.
#[derive(Debug, Clone, Default)]
pub(crate) struct PromptSize {
    bytes: u64,
    words: u64,
    last_reported: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Whole,
    Cut,
    /// Too few tokens even for a window: some gateways report a placeholder, or only what missed their cache.
    Doubtful,
}

impl PromptSize {
    pub(crate) fn add(&mut self, text: &str) {
        let mut in_word = false;
        for byte in text.bytes() {
            let was_in_word = std::mem::replace(&mut in_word, byte.is_ascii_alphanumeric() || !byte.is_ascii());
            self.words += u64::from(in_word && !was_in_word);
        }
        self.bytes += text.len() as u64;
    }

    /// No tokeniser gets code or prose into fewer tokens than it has words, or than a sixth of its bytes.
    /// A count has to be under both, since blank runs and terse tables each defeat one of the two.
    pub(crate) fn fewest_tokens(&self) -> u64 {
        self.words.min(self.bytes / 6)
    }

    pub(crate) fn read(&mut self, reported: u64) -> Reading {
        let fewest = self.fewest_tokens();
        let shrank = reported < self.last_reported && self.last_reported >= SMALLEST_WINDOW / 2;
        if reported >= fewest || fewest < SMALLEST_WINDOW {
            self.last_reported = reported;
            Reading::Whole
        } else if reported >= SMALLEST_WINDOW || matches!(reported, 256 | 512 | 1024) || shrank {
            Reading::Cut
        } else {
            Reading::Doubtful
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of(text: &str) -> PromptSize {
        let mut size = PromptSize::default();
        size.add(text);
        size
    }

    #[test]
    fn tells_a_cut_prompt_from_one_that_packs_well() {
        let code = "    let total = price * quantity;\n".repeat(3000);
        assert_eq!(size_of(&code).read(24_000), Reading::Whole);
        assert_eq!(size_of(&code).read(4096), Reading::Cut);
        assert_eq!(size_of(&code).read(512), Reading::Cut);
        assert_eq!(size_of(&code).read(100), Reading::Doubtful);
        assert_eq!(size_of(&format!("{}x\n", " ".repeat(120)).repeat(1000)).read(3000), Reading::Whole);
    }

    #[test]
    fn a_count_that_falls_as_the_history_grows_means_dropped_messages() {
        let mut size = size_of(&"let total = price;\n".repeat(600));
        assert_eq!(size.read(3600), Reading::Whole);
        size.add(&"return total;\n".repeat(300));
        assert_eq!(size.read(1500), Reading::Cut);
    }
}
