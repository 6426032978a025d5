//! `LLM_PRICES`: what each model costs, in US dollars per million tokens.

use std::collections::HashMap;

use crate::Error;
use crate::ledger::Counts;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Price {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl Price {
    pub(crate) fn cost(&self, counts: &Counts) -> Option<f64> {
        let (read, written) = (counts.cached.unwrap_or(0), counts.cache_written.unwrap_or(0));
        let fresh = counts.input?.saturating_sub(read).saturating_sub(written);
        let parts =
            [(fresh, self.input), (read, self.cache_read), (written, self.cache_write), (counts.output?, self.output)];
        Some(parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

/// Reads `[model=]input/output[/cache-read[/cache-write]]`, comma-separated.
pub(crate) fn parse(list: &str, main_model: &str) -> Result<HashMap<String, Price>, Error> {
    let entry = |entry: &str| {
        let (model, amounts) = entry.rsplit_once('=').unwrap_or((main_model, entry));
        let amount = |text: &str| text.trim().trim_start_matches('$').parse().ok().filter(|n| (0.0..1e6).contains(n));
        let price = match *amounts.split('/').map(amount).collect::<Option<Vec<f64>>>()? {
            [input, output] => Price { input, output, cache_read: input, cache_write: input },
            [input, output, cache_read] => Price { input, output, cache_read, cache_write: input },
            [input, output, cache_read, cache_write] => Price { input, output, cache_read, cache_write },
            _ => return None,
        };
        Some((model.trim().to_owned(), price))
    };
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(entry).collect::<Option<_>>().ok_or_else(|| {
        Error::config(
            "LLM_PRICES must be dollars per million tokens, as input/output[/cache-read[/cache-write]]. \
             For example: 3/15/0.3, other-model=1/5",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_each_kind_of_token() {
        let prices = parse("2/10/0.5/4, vendor/small:free = $1/$2,", "big").unwrap();
        let counts = Counts {
            input: Some(6_000_000),
            cached: Some(2_000_000),
            cache_written: Some(1_000_000),
            output: Some(500_000),
            reasoning: None,
        };
        assert_eq!(prices["big"].cost(&counts), Some(6.0 + 1.0 + 4.0 + 5.0));
        assert_eq!(prices["vendor/small:free"].cost(&counts), Some(7.0));
        assert_eq!(prices["big"].cost(&Counts { output: None, ..counts }), None);
    }

    #[test]
    fn refuses_what_is_not_a_price() {
        for list in ["3", "3/x", "-1/2", "NaN/1", "1/2/3/4/5", "m="] {
            assert!(parse(list, "m").is_err(), "{list}");
        }
    }
}
