//! Regular expressions in Java's syntax.

pub use fancy_regex::Regex;
use fancy_regex::{Assertion, Expr, RegexBuilder};

use crate::{Error, Result};

const MAX_REGEX_BYTES: usize = 256 << 10;
const MAX_COMPILED_REGEX_BYTES: usize = 32 << 20;
/// What even the shortest expression takes.
const MATCHER_BYTES: usize = 8 << 10;
/// Only look-around and back-references backtrack. Every other pattern takes linear time.
const MAX_BACKTRACKS: usize = 100_000;

/// Compiles a regular expression that was written for Java.
pub fn regex(pattern: &str) -> Result<Regex> {
    regex_memory([pattern])?;
    RegexBuilder::new(&translate(pattern))
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_size_limit(MAX_COMPILED_REGEX_BYTES)
        .build()
        .map_err(|error| malformed(pattern, &error))
}

/// Roughly how many bytes these expressions take once compiled. It fails if that is too many for them to be compiled
/// together. The library's own limit is not enough, since it applies to each stretch between look-arounds alone.
pub fn regex_memory<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<usize> {
    patterns.into_iter().try_fold(0, |total: usize, pattern| {
        if pattern.len() > MAX_REGEX_BYTES {
            return Err(Error::Invalid(format!("A regular expression may have at most {MAX_REGEX_BYTES} bytes")));
        }
        let tree = Expr::parse_tree(&translate(pattern)).map_err(|error| malformed(pattern, &error))?;
        let matchers = if tree.expr.has_descendant_or_self(backtracks) { 1 + classes(&tree.expr) } else { 1 };
        match (total + matchers * MATCHER_BYTES).saturating_add(compiled_bytes(&tree.expr)) {
            total @ ..=MAX_COMPILED_REGEX_BYTES => Ok(total),
            _ => Err(Error::Invalid(format!(
                "Regular expressions may take at most {} MiB once compiled. Use fewer, or lower their counts of repeats",
                MAX_COMPILED_REGEX_BYTES >> 20
            ))),
        }
    })
}

fn compiled_bytes(expression: &Expr) -> usize {
    let inside = expression.children_iter().map(compiled_bytes).fold(0, usize::saturating_add);
    match expression {
        Expr::Literal { val, casei } => val.len() * if *casei { 96 } else { 48 },
        Expr::Any { .. } => 512,
        // Unicode's classes have hundreds of ranges.
        Expr::Delegate { inner, .. } if inner.contains(r"\p") || inner.contains(r"\P") => (48 << 10) + 64 * inner.len(),
        Expr::Delegate { inner, .. } => 512 + 64 * inner.len(),
        Expr::Repeat { lo, hi, .. } => inside.max(48).saturating_mul(if *hi == usize::MAX { *lo } else { *hi }.max(1)),
        Expr::Concat(_) | Expr::Alt(_) => inside,
        // Java has no such calls, and each would be compiled to a copy of its group.
        Expr::SubroutineCall(_) => usize::MAX,
        _ => inside.saturating_add(64),
    }
}

/// Whether this part makes the library backtrack, with a matcher of its own for what lies between such parts.
fn backtracks(expression: &Expr) -> bool {
    use Assertion::{EndLine, EndText, StartLine, StartText};
    use Expr::{Alt, Any, Concat, Delegate, Empty, Group, Literal, Repeat};
    match expression {
        Expr::Assertion(kind) => !matches!(kind, StartText | EndText | StartLine { .. } | EndLine { .. }),
        Empty | Any { .. } | Literal { .. } | Delegate { .. } | Concat(_) | Alt(_) | Group(_) | Repeat { .. } => false,
        _ => true,
    }
}

fn classes(expression: &Expr) -> usize {
    // What a look-around holds has a single matcher, unless that backtracks in turn.
    if let Expr::LookAround(inside, _) = expression
        && !inside.has_descendant_or_self(backtracks)
    {
        return 1;
    }
    let inside: usize = expression.children_iter().map(classes).sum();
    inside + usize::from(matches!(expression, Expr::Any { .. } | Expr::Delegate { .. }))
}

fn malformed(pattern: &str, error: &fancy_regex::Error) -> Error {
    Error::Invalid(format!("Invalid regular expression '{pattern}': {error}"))
}

/// Rewrites what Java reads differently: its classes hold only ASCII, and `\Q` quotes text up to `\E`.
fn translate(pattern: &str) -> String {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
        "Space",
    ];
    let mut translated = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some((before, escape)) = rest.split_once('\\') {
        translated.push_str(before);
        let mut characters = escape.chars();
        let letter = characters.next();
        rest = characters.as_str();
        let posix = POSIX
            .into_iter()
            .find_map(|class| Some((class, rest.strip_prefix('{')?.strip_prefix(class)?.strip_prefix('}')?)));
        let class = match (letter, posix) {
            (Some('d' | 'D'), _) => "digit",
            (Some('w' | 'W'), _) => "word",
            (Some('s' | 'S'), _) => "space",
            (Some('p' | 'P'), Some((class, after))) => {
                rest = after;
                class
            }
            (Some('Q'), _) => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated.push_str(&fancy_regex::escape(quoted));
                rest = after;
                continue;
            }
            _ => {
                translated.extend(['\\'].into_iter().chain(letter));
                continue;
            }
        };
        let negation = if letter.is_some_and(char::is_uppercase) { "^" } else { "" };
        translated.push_str(&format!("[[:{negation}{}:]]", class.to_ascii_lowercase()));
    }
    translated + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_syntax_keeps_its_meaning() {
        let finds = |pattern, value| regex(pattern).unwrap().is_match(value).unwrap();
        assert!(finds(r"^(?!db)\w+[\d_]$", "web1") && !finds(r"^(?!db)", "db1"));
        assert!(finds(r"^\Qa.b\E\p{Digit}\\$", r"a.b1\") && !finds(r"\Qa.b", "axb"));
        assert!(!finds(r"^\w+$", "é") && finds(r"^\W\p{L}$", "éé"));
    }

    #[test]
    fn the_limit_on_memory_holds_for_the_whole_and_not_for_each_part() {
        let parts: Vec<_> = (300..400).map(|count| format!(r"(?=\p{{L}}{{{count}}})")).collect();
        assert!(regex_memory([parts[99].as_str()]).is_ok());
        assert!(regex_memory(parts.iter().map(String::as_str)).is_err());
        for pattern in
            [&parts.concat(), &r"(.1)*?\b".repeat(5000), r"(?=a)((a{999}){999}){999}", r"(a\g<1>?\g<1>?\g<1>?)"]
        {
            assert!(regex(pattern).unwrap_err().to_string().contains("at most 32 MiB once compiled"), "{pattern:.40}");
        }
        let hosts: Vec<_> = (0..10_000).map(|number| format!("web{number}.dc1.example")).collect();
        assert!(regex_memory([format!("^(?!({})$)", hosts.join("|")).as_str()]).is_ok());
    }
}
