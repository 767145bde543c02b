//! The short account, which the terminal prints and `summary.md` keeps.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};
use serde::Serialize;

use super::headlines::Headline;
use super::map::Map;
use super::section::Section;
use super::write_file;

/// The page has the others.
const MOST_HEADLINES: usize = 4;

#[derive(Serialize)]
pub struct Summary {
    /// Device cards come first, and in full.
    pub card: Option<Section>,
    /// This is the question that the headlines answer, if one was asked.
    pub heading: String,
    pub headlines: Vec<Headline>,
    /// The terminal shows as many of these as fit on its screen.
    pub maps: Vec<Section>,
    pub sections: Vec<Section>,
}

impl Summary {
    pub(super) fn new(
        heading: &str,
        headlines: &[Headline],
        maps: &[Map],
        sections: impl IntoIterator<Item = Section>,
    ) -> Self {
        Self {
            card: None,
            heading: heading.into(),
            headlines: headlines.iter().take(MOST_HEADLINES).cloned().collect(),
            maps: maps.iter().map(Map::in_brief).collect(),
            sections: sections.into_iter().filter(|section| !section.is_empty()).collect(),
        }
    }

    /// The file has the `appendix` too, with what a bug report needs.
    pub fn write(&self, folder: &Path, title: &str, appendix: &[Section]) -> Result<()> {
        let headlines = self.headlines.iter().map(|headline| {
            format!("- {}", as_text(format!("{} {}", headline.finding, headline.action).trim_end()))
        });
        let blocks = chain!(
            [format!("# {}", as_text(title))],
            self.card.iter().flat_map(blocks_of),
            (!self.headlines.is_empty()).then(|| format!("## {}", as_text(&self.heading))),
            [headlines.collect_vec().join("\n")],
            chain!(&self.maps, &self.sections, appendix).flat_map(blocks_of)
        );
        write_file(
            folder,
            "summary.md",
            blocks.filter(|block| !block.is_empty()).join("\n\n") + "\n",
        )
    }
}

fn blocks_of(section: &Section) -> [String; 3] {
    let row = |fields: &Vec<String>| {
        format!("| {} |", fields.iter().map(|field| as_text(field)).join(" | "))
    };
    let table = &section.table;
    let rule = format!("|{}", " --- |".repeat(table.header.len()));
    let lines = chain([row(&table.header), rule], table.rows.iter().map(row));
    [
        format!("## {}", as_text(&section.heading)),
        section.items.iter().map(|item| format!("- {}", as_text(&item.lead))).join("\n"),
        lines.filter(|_| !table.rows.is_empty()).join("\n"),
    ]
}

/// Keeps a user's or a driver's text from being read as markup. A span in backticks is literal already.
fn as_text(text: &str) -> String {
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let mut is_code = false;
    let mut escaped = String::new();
    for character in text.chars() {
        if character == '`' && is_balanced {
            is_code = !is_code;
        } else if character == '|' || (!is_code && "\\`*_[]<>&#~@!".contains(character)) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_names_stays_text() {
        assert_eq!(as_text("<img src=x> `a_b` [c](d)|\n"), r"\<img src=x\> `a_b` \[c\](d)\| ");
        assert_eq!(as_text("`a`<b>`"), r"\`a\`\<b\>\`");
    }
}
