//! A custom kernel's build `options`.

use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::node::{Fault, Node};

/// A word goes on through quoted text and escaped spaces. Other backslashes belong to Windows paths.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|'[^']*'|\\ |\S)+"#).expect("the pattern is valid"));

#[derive(Default)]
pub struct BuildOptions {
    /// The driver is given these, as they were written.
    pub for_driver: String,
    /// The driver never sees `-I`, since includes are put in place before it gets the source.
    pub include_folders: Vec<PathBuf>,
}

impl BuildOptions {
    pub fn read(node: Option<Node>) -> Result<Self, Fault> {
        let Some(node) = node else { return Ok(Self::default()) };
        let items: Vec<String> = node.items()?.into_iter().map(Node::text).try_collect()?;
        if items.iter().any(|item| item.contains('\0')) {
            return Err(node.fault("it holds a NUL"));
        }
        Ok(Self::of_items(&items))
    }

    fn of_items(items: &[String]) -> Self {
        let mut words: Vec<&str> = Vec::new();
        for item in items {
            // As in a list of a program's arguments, the item after a lone `-I` is one path.
            if words.last() == Some(&"-I") {
                words.push(item);
            } else {
                words.extend(WORD.find_iter(item).map(|word| word.as_str()));
            }
        }
        let mut words = words.into_iter();
        let mut for_driver = Vec::new();
        let mut include_folders = Vec::new();
        while let Some(word) = words.next() {
            match unquoted(word).strip_prefix("-I") {
                Some("") => {
                    include_folders.extend(words.next().map(|folder| unquoted(folder).into()))
                }
                Some(folder) => include_folders.push(unquoted(folder).into()),
                None => for_driver.push(word),
            }
        }
        Self { for_driver: for_driver.join(" "), include_folders }
    }
}

/// Returns the options without their `-I`, and the folders that those name.
pub fn split_options(text: &str) -> (String, Vec<PathBuf>) {
    let BuildOptions { for_driver, include_folders } = BuildOptions::of_items(&[text.into()]);
    (for_driver, include_folders)
}

fn unquoted(word: &str) -> String {
    let inside =
        ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote));
    inside.map_or_else(|| word.replace("\\ ", " "), String::from)
}

/// Returns the names that `options` defines with `-D`.
pub fn defined_names(options: &str) -> impl Iterator<Item = &str> {
    static DEFINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|\s)-D\s*(\w+)").expect("the pattern is valid"));
    DEFINE.captures_iter(options).filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_with_a_space_is_read_however_it_is_quoted() {
        let spellings: [&[&str]; 6] = [
            &["-I \"my lib\" -DA=\"x y\""],
            &["-I\"my lib\" -DA=\"x y\""],
            &["-DA=\"x y\" -I 'my lib'"],
            &["\"-Imy lib\"", "-DA=\"x y\""],
            &["-I my\\ lib -DA=\"x y\""],
            &["-I", "my lib", "-DA=\"x y\""],
        ];
        for items in spellings {
            let options =
                BuildOptions::of_items(&items.iter().map(|&item| item.into()).collect_vec());
            assert_eq!(options.include_folders, [PathBuf::from("my lib")], "{items:?}");
            assert_eq!(options.for_driver, "-DA=\"x y\"", "{items:?}");
        }
    }

    #[test]
    fn backslashes_stay_in_a_windows_path() {
        let options = BuildOptions::of_items(&[r"-IC:\cl\inc".into()]);
        assert_eq!(options.include_folders, [PathBuf::from(r"C:\cl\inc")]);
    }
}
