//! `LAYER_RULES` holds rules separated by `;`. Each is `key=value` pairs separated by `,`.
//!
//! A lie: `lie=driver_version,value=3617.0 (PAL)`, narrowed by `device` (its index in the platform).
//! A fault: `at=kernel,do=crash`, narrowed by `from` and `to` (the buffer's bytes, inclusive),
//! `flags` (bits that the buffer has) and `after` (matching calls to let pass first).

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Rule {
    pairs: HashMap<String, String>,
    matches: AtomicU64,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |text: &str| {
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        let pairs = pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect();
        Rule { pairs, matches: AtomicU64::new(0) }
    };
    std::env::var("LAYER_RULES").unwrap_or_default().split(';').map(rule).collect()
});

impl Rule {
    pub fn text(&self, key: &str) -> &str {
        self.pairs.get(key).map_or("", String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.pairs.get(key).map(|value| value.parse().unwrap())
    }
}

pub fn lie_about(subject: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.text("lie") == subject)
}

pub fn lie_about_device(subject: &str, index: impl Fn() -> u64) -> Option<&'static Rule> {
    let applies = |rule: &Rule| rule.number("device").is_none_or(|device| device == index());
    RULES.iter().find(|rule| rule.text("lie") == subject && applies(rule))
}

pub fn fault_at(point: &str, size: u64, flags: u64) -> Option<&'static Rule> {
    RULES.iter().find(|rule| {
        let sizes = rule.number("from").unwrap_or(0)..=rule.number("to").unwrap_or(u64::MAX);
        let wanted = rule.number("flags").unwrap_or(0);
        rule.text("at") == point
            && sizes.contains(&size)
            && flags & wanted == wanted
            && rule.matches.fetch_add(1, Ordering::Relaxed) >= rule.number("after").unwrap_or(0)
    })
}
