//! The regular expressions of `matches`.
//!
//! `\w` stands for some 800 ranges of Unicode, so `\w{1,20}` compiles to a megabyte. Names are ASCII, and on ASCII text
//! a pattern means the same with its classes cut down to ASCII. The full form is compiled only if other text turns up.

use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

/// A pattern's size is its characters and character ranges, with every repetition written out.
pub const MAX_SIZE: usize = 20_000;
/// The same, counting the ranges beyond ASCII. It allows `\w{1,255}`.
const MAX_UNICODE_SIZE: usize = 250_000;
const MAX_SOURCE_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Pattern {
    source: String,
    size: usize,
    unicode_size: usize,
    ascii: OnceLock<Option<Regex>>,
    unicode: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Checks the pattern's syntax and size, which takes little time or memory whatever it would compile to.
    pub(super) fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("a pattern is at most {MAX_SOURCE_BYTES} bytes"));
        }
        let tree = regex_syntax::parse(source).map_err(|error| {
            let why = match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            };
            format!("the pattern `{source}` is not valid: {why}")
        })?;
        let (size, unicode_size) = (size_of(&for_ascii(&tree)), size_of(&tree));
        if size > MAX_SIZE || unicode_size > MAX_UNICODE_SIZE {
            return Err(format!(
                "the pattern `{source}` is too large; lower its repetition counts, or write `[a-z0-9]` for `\\w`"
            ));
        }
        Ok(Self { source: source.into(), size, unicode_size, ascii: OnceLock::new(), unicode: OnceLock::new() })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The size of the form that matches `text`.
    pub(super) fn compiled_size(&self, text: &str) -> usize {
        if text.is_ascii() { self.size } else { self.unicode_size }
    }

    /// Does the work that the first match would otherwise do.
    pub fn compile(&self) {
        self.regex_for("");
    }

    pub(super) fn is_match(&self, text: &str) -> Option<bool> {
        Some(self.regex_for(text)?.is_match(text))
    }

    fn regex_for(&self, text: &str) -> Option<&Regex> {
        let parse = || regex_syntax::parse(&self.source).ok();
        // `new` has bounded the size.
        let build = |tree| Regex::builder().configure(Regex::config().nfa_size_limit(None)).build_from_hir(&tree).ok();
        if text.is_ascii() {
            self.ascii.get_or_init(|| build(for_ascii(&parse()?))).as_ref()
        } else {
            self.unicode.get_or_init(|| build(parse()?)).as_ref()
        }
    }
}

/// A pattern that matches the same ASCII texts.
fn for_ascii(tree: &Hir) -> Hir {
    match tree.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut ascii = ClassUnicode::new([ClassUnicodeRange::new('\0', '\x7f')]);
            ascii.intersect(class);
            Hir::class(Class::Unicode(ascii))
        }
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(for_ascii(&repetition.sub))),
        HirKind::Capture(group) => for_ascii(&group.sub),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(for_ascii).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(for_ascii).collect()),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => tree.clone(),
    }
}

fn size_of(tree: &Hir) -> usize {
    let size = match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
        HirKind::Class(Class::Bytes(class)) => class.ranges().len(),
        HirKind::Repetition(it) => size_of(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        HirKind::Capture(group) => size_of(&group.sub),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(size_of).fold(0, usize::saturating_add)
        }
    };
    size.max(1)
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn a_pattern_matches_what_the_regex_library_matches() {
        let texts = ["", "legacy-db-12", "legacy-é-12", "legacy-db-١٢", "K", "\u{212a}", "a b", "é", "a\nb", "ab"];
        for source in
            [r"^legacy-\w{1,20}-\d+$", r"(?i)\x{212a}", r"\bb", r"^.$", r"[^a]", r"é|^$", r"^\p{Greek}*$", r"(a)\s(b)"]
        {
            let (ours, theirs) = (Pattern::new(source).unwrap(), regex::Regex::new(source).unwrap());
            for text in texts {
                assert_eq!(ours.is_match(text), Some(theirs.is_match(text)), "{source} on {text:?}");
            }
        }
    }

    #[test]
    fn ascii_text_needs_only_a_small_form() {
        let pattern = Pattern::new(r"^legacy-\w{1,20}-\d+$").unwrap();
        assert_eq!(pattern.is_match("legacy-db-1"), Some(true));
        assert!(pattern.ascii.get().unwrap().as_ref().unwrap().memory_usage() < 32 << 10);
        assert!(pattern.unicode.get().is_none());
        assert!(pattern.regex_for("é").unwrap().memory_usage() > 512 << 10);
    }
}
