//! Grouping that keeps the order, so that tables and charts follow the config.

use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;

/// Groups the items with equal keys, in the order of their first members. No group is empty.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    let mut places = HashMap::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(item);
    }
    groups
}

/// Cuts the items into as few chunks of at most `most` as hold them, of about one length.
pub fn even_chunks<T>(items: Vec<T>, most: usize) -> Vec<Vec<T>> {
    let count = items.len().div_ceil(most).max(1);
    let length = items.len().div_ceil(count).max(1);
    items.into_iter().chunks(length).into_iter().map(Iterator::collect).collect()
}
