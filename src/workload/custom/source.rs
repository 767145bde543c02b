//! A custom kernel's OpenCL C: which names it mentions, and where it overrides a swept param.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex_lite::{Captures, Regex};

use crate::job::{Compiled, ProgramSource};

static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*""#).expect("the pattern is valid")
});
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[ \t]*#[ \t]*(?<verb>define|undef)[ \t]+(?<name>\w+)")
        .expect("the pattern is valid")
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?:u?(?:char|short|int|long)|unsigned|size_t|float|double)\s+(?:const\s+)?(\w+)\s*[,;)=]")
        .expect("the pattern is valid")
});
static LINE_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^#line (?<number>\d+) "(?<file>[^"]*)""#).expect("the pattern is valid")
});

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceText {
    original: Arc<str>,
    /// The driver is given this.
    built: Arc<str>,
    /// These names stand outside its comments and strings, and could be macros.
    names: Arc<HashSet<String>>,
    /// A compiled program has no text.
    compiled: Option<Compiled>,
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Blanks out comments and strings, so that every other byte keeps its place.
fn code_only(text: &str) -> String {
    let blank = |found: &Captures| -> String {
        found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
    };
    COMMENT_OR_STRING.replace_all(text, blank).into()
}

impl SourceText {
    /// `text` has its includes in place, and a `#line` mark wherever the file changes.
    pub fn new(text: &str) -> Self {
        let code = code_only(text);
        let mut names: HashSet<_> = words(&code).map(String::from).collect();
        // A `-D` option would break the declaration of a variable, unless the source asks whether there is one.
        let conditions =
            code.lines().filter(|line| line.trim_start().starts_with('#') && line.contains("if"));
        let tested: HashSet<_> = conditions.flat_map(words).collect();
        for declared in VARIABLE.captures_iter(&code).filter(|found| !tested.contains(&found[1])) {
            names.remove(&declared[1]);
        }
        let original = Arc::<str>::from(text);
        Self { built: original.clone(), original, names: Arc::new(names), compiled: None }
    }

    pub fn of_compiled(compiled: Compiled) -> Self {
        Self { compiled: Some(compiled), ..Self::default() }
    }

    /// Returns the text with blanks in place of its comments and strings.
    pub fn code(&self) -> String {
        code_only(&self.original)
    }

    pub(super) fn fingerprint(&self) -> &str {
        self.compiled.as_ref().map_or(&self.original, |compiled| &compiled.file().hash)
    }

    pub(super) fn program(&self, options: String) -> ProgramSource {
        ProgramSource { text: self.built.clone(), compiled: self.compiled.clone(), options }
    }

    pub(super) fn mentions(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Turns each directive that would override one of the params into an `#error`. The compiler then
    /// decides whether it is live, so that a default under `#ifndef` stays harmless.
    pub(super) fn forbid_overrides(&mut self, params: &[&str]) {
        let code = code_only(&self.original);
        let mut built = String::new();
        let mut file = "";
        let mut number = 1;
        let mut end = 0;
        for (line, code_line) in self.original.split_inclusive('\n').zip(code.split_inclusive('\n'))
        {
            end += line.len();
            let directive = DIRECTIVE.captures(code_line).filter(|found| {
                let name = &found["name"];
                // An `#undef` after the last use only tidies up.
                params.contains(&name)
                    && (&found["verb"] == "define" || words(&code[end..]).any(|word| word == name))
            });
            match directive {
                Some(found) => {
                    let whole = found.get(0).expect("a match has a whole");
                    built += &line[..code_line.find('#').unwrap_or(0)];
                    built += &override_error(file, number, &found["verb"], &found["name"]);
                    built += &line[whole.end()..];
                }
                None => built += line,
            }
            number += 1;
            if let Some(mark) = LINE_MARK.captures(line) {
                file = mark.name("file").map_or("", |file| file.as_str());
                number = mark["number"].parse().unwrap_or(0);
            }
        }
        self.built = built.into();
    }
}

/// The rest of the directive follows this, so that no line moves.
fn override_error(file: &str, line: u64, verb: &str, name: &str) -> String {
    format!(
        "#error \"{file}:{line}: this #{verb} overrides the swept param {name}; remove it, or put it under #ifndef {name}:\" {name}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built(text: &str) -> String {
        let mut source = SourceText::new(&format!("#line 1 \"k.cl\"\n{text}"));
        source.forbid_overrides(&["N"]);
        source.built.lines().skip(1).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn an_override_becomes_an_error_on_its_own_line() {
        let lines = built("// é\n/* a */ # define N 8\nint x = N;");
        let lines: Vec<_> = lines.lines().collect();
        assert!(
            lines[1]
                .starts_with("/* a */ #error \"k.cl:2: this #define overrides the swept param N;")
        );
        assert!(lines[1].ends_with("\" N 8"));
        assert_eq!(lines[2], "int x = N;");
        assert!(built("#undef N\nint x = N;").starts_with("#error \"k.cl:1: this #undef"));
    }

    #[test]
    fn comments_other_names_and_a_last_undef_are_left_alone() {
        for text in ["/*\n#define N 8\n*/", "#define NN 8", "#define M N", "int x = N;\n#undef N"] {
            assert_eq!(built(text), text);
        }
    }

    #[test]
    fn a_variable_is_no_macro_unless_the_source_tests_for_one() {
        let source =
            SourceText::new("void f(const int M, int N) {}\n#ifndef K\nint K = 4;\n#endif");
        assert_eq!(["M", "N", "K"].map(|name| source.mentions(name)), [false, false, true]);
    }

    #[test]
    fn a_name_in_a_comment_is_no_mention() {
        let source = SourceText::new("int x = a; // b\n/* c */ printf(\"d\");");
        assert_eq!(
            ["a", "b", "c", "d"].map(|name| source.mentions(name)),
            [true, false, false, false]
        );
    }
}
