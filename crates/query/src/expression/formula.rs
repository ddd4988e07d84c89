//! The arithmetic of `/api/query/exp`: the part of JEXL that makes sense for numbers.

use std::str::FromStr;

use tidemark_model::{Error, Result};

use super::MAX_DEPTH;
use crate::invalid;

const MAX_STEPS: usize = 4096;

/// A formula, as steps on a stack of columns. Every value is a float, and a truth is 1 or 0.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    /// The names that it uses, in the order of their first use.
    pub variables: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Number(f64),
    Variable(usize),
    Unary(fn(f64) -> f64),
    Binary(fn(&mut [f64], &[f64])),
    /// Takes a condition and two values.
    Choose,
}

fn is_true(value: f64) -> bool {
    value != 0.0 && !value.is_nan()
}

/// As in JEXL, NaN is less than every number and equal to itself.
fn rank(value: f64) -> f64 {
    if value.is_nan() { f64::NEG_INFINITY } else { value }
}

/// An operator's loop over two columns, compiled on its own so that it is vectorised.
macro_rules! each {
    (|$left:ident, $right:ident| $value:expr) => {
        |lefts: &mut [f64], rights: &[f64]| {
            for (result, &$right) in lefts.iter_mut().zip(rights) {
                let $left = *result;
                *result = f64::from($value);
            }
        }
    };
}

/// An operator's spellings, how tightly it binds, and what it does.
type Operator = (&'static [&'static str], u8, fn(&mut [f64], &[f64]));

const OPERATORS: [Operator; 16] = [
    (&["||", "or"], 1, each!(|a, b| is_true(a) || is_true(b))),
    (&["&&", "and"], 2, each!(|a, b| is_true(a) && is_true(b))),
    (&["|"], 3, each!(|a, b| (a as i64 | b as i64) as f64)),
    (&["^"], 4, each!(|a, b| (a as i64 ^ b as i64) as f64)),
    (&["&"], 5, each!(|a, b| (a as i64 & b as i64) as f64)),
    (&["==", "eq"], 6, each!(|a, b| rank(a) == rank(b))),
    (&["!=", "ne"], 6, each!(|a, b| rank(a) != rank(b))),
    (&["<=", "le"], 7, each!(|a, b| rank(a) <= rank(b))),
    (&[">=", "ge"], 7, each!(|a, b| rank(a) >= rank(b))),
    (&["<", "lt"], 7, each!(|a, b| rank(a) < rank(b))),
    (&[">", "gt"], 7, each!(|a, b| rank(a) > rank(b))),
    (&["+"], 8, each!(|a, b| a + b)),
    (&["-"], 8, each!(|a, b| a - b)),
    (&["*"], 9, each!(|a, b| a * b)),
    (&["/", "div"], 9, each!(|a, b| if b == 0.0 { f64::NAN } else { a / b })),
    (&["%", "mod"], 9, each!(|a, b| a % b)),
];

impl Formula {
    /// The result for each row, given a column of `rows` values for each variable.
    pub(super) fn evaluate(&self, variables: &[Vec<f64>], rows: usize) -> Vec<f64> {
        const BLOCK: usize = 1024;
        let (mut results, mut stack) = (Vec::with_capacity(rows), Vec::new());
        for start in (0..rows).step_by(BLOCK) {
            let length = BLOCK.min(rows - start);
            for step in &self.steps {
                let top = stack.len().saturating_sub(length);
                match *step {
                    Step::Number(number) => stack.resize(stack.len() + length, number),
                    Step::Variable(position) => stack.extend_from_slice(&variables[position][start..start + length]),
                    Step::Unary(apply) => stack[top..].iter_mut().for_each(|value| *value = apply(*value)),
                    Step::Binary(apply) => {
                        let (lefts, rights) = stack[top - length..].split_at_mut(length);
                        apply(lefts, rights);
                        stack.truncate(top);
                    }
                    Step::Choose => {
                        for row in top - 2 * length..top - length {
                            stack[row] = stack[row + if is_true(stack[row]) { length } else { 2 * length }];
                        }
                        stack.truncate(top - length);
                    }
                }
            }
            results.append(&mut stack);
        }
        results
    }

    /// The work for each row.
    pub(super) fn length(&self) -> usize {
        self.steps.len()
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text, formula: Self { variables: Vec::new(), steps: Vec::new() }, depth: 0 };
        let parsed =
            parser.statement().and_then(|()| if parser.rest.trim().is_empty() { Ok(()) } else { Err("an operator") });
        if let Err(expected) = parsed {
            let near: String = parser.rest.trim().chars().take(20).collect();
            let place = if near.is_empty() { "at the end".to_owned() } else { format!("at '{near}'") };
            return Err(invalid(format!("Invalid expression: expected {expected} {place}")));
        }
        if parser.formula.variables.is_empty() {
            return Err(invalid(format!("The expression '{text}' has no variables")));
        }
        Ok(parser.formula)
    }
}

/// Fails with what was expected.
type Parsed = std::result::Result<(), &'static str>;

struct Parser<'a> {
    rest: &'a str,
    formula: Formula,
    depth: usize,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> Parser<'a> {
    /// The next word, number or sign.
    fn peek(&self) -> &'a str {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let mut previous = ' ';
        let end = text.find(|character: char| {
            let after_exponent = matches!(std::mem::replace(&mut previous, character), 'e' | 'E');
            !(is_in_word(character) || is_number && (character == '.' || after_exponent && "+-".contains(character)))
        });
        match end {
            Some(0) => match text.get(..2) {
                Some(pair @ ("||" | "&&" | "==" | "!=" | "<=" | ">=")) => pair,
                _ => &text[..text.ceil_char_boundary(1)],
            },
            _ => &text[..end.unwrap_or(text.len())],
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.rest = &self.rest.trim_start()[token.len()..];
        }
        found
    }

    fn expect(&mut self, token: &'static str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(token) }
    }

    fn push(&mut self, step: Step) -> Parsed {
        self.formula.steps.push(step);
        if self.formula.steps.len() > MAX_STEPS { Err("no more than 4096 terms") } else { Ok(()) }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("no more than 64 levels of nesting");
        }
        parse(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self) -> Parsed {
        if self.eat("{") {
            self.nested(Self::statement)?;
            self.expect("}")?;
        } else if self.eat("if") {
            self.expect("(")?;
            self.nested(Self::choice)?;
            self.expect(")")?;
            self.nested(Self::statement)?;
            self.expect("else")?;
            self.nested(Self::statement)?;
            self.push(Step::Choose)?;
        } else {
            self.eat("return");
            self.choice()?;
        }
        self.eat(";");
        Ok(())
    }

    fn choice(&mut self) -> Parsed {
        self.binary(1)?;
        if !self.eat("?") {
            return Ok(());
        }
        if self.eat(":") {
            self.nested(Self::choice)?;
            return self.push(Step::Binary(each!(|a, b| if is_true(a) { a } else { b })));
        }
        self.nested(Self::choice)?;
        self.expect(":")?;
        self.nested(Self::choice)?;
        self.push(Step::Choose)
    }

    /// Reads operands joined by operators that bind at least so tightly.
    fn binary(&mut self, least: u8) -> Parsed {
        self.operand()?;
        loop {
            let token = self.peek();
            let operator = OPERATORS.iter().find(|(names, binding, _)| names.contains(&token) && *binding >= least);
            let Some(&(_, binding, apply)) = operator else { return Ok(()) };
            self.eat(token);
            self.binary(binding + 1)?;
            self.push(Step::Binary(apply))?;
        }
    }

    fn operand(&mut self) -> Parsed {
        let token = self.peek();
        let step = match token {
            "(" => {
                self.eat(token);
                self.nested(Self::choice)?;
                return self.expect(")");
            }
            "-" => Step::Unary(|value| -value),
            "+" => Step::Unary(|value| value),
            "~" => Step::Unary(|value| !(value as i64) as f64),
            "!" | "not" => Step::Unary(|value| f64::from(!is_true(value))),
            "true" | "false" => Step::Number(f64::from(token == "true")),
            "NaN" => Step::Number(f64::NAN),
            _ if token.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
                // JEXL marks a literal's type with a letter.
                let digits = token.strip_suffix(['b', 'B', 'd', 'D', 'f', 'F', 'h', 'H', 'l', 'L']).unwrap_or(token);
                Step::Number(digits.parse().map_err(|_| "a number")?)
            }
            _ if token.starts_with(is_in_word) => {
                let variables = &mut self.formula.variables;
                let known = variables.iter().position(|name| name == token);
                variables.extend(known.is_none().then(|| token.to_owned()));
                Step::Variable(known.unwrap_or(variables.len() - 1))
            }
            _ => return Err("a number, an id or ("),
        };
        self.eat(token);
        if matches!(step, Step::Unary(_)) {
            self.nested(Self::operand)?;
        }
        self.push(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_six(text: &str) -> f64 {
        text.parse::<Formula>().unwrap().evaluate(&[vec![6.0]], 1)[0]
    }

    #[test]
    fn operators_bind_as_in_jexl() {
        for (text, expected) in [
            ("a - 2 - 1", 3.0),
            ("a * (1 / 2) + -1e-1", 2.9),
            ("1 + a mod 4 * 2.5d", 6.0),
            ("a > 2 && !(a eq 7) || false", 1.0),
            ("a < 2 ? 1 : a < 9 ? 2 : 3", 2.0),
            ("a - 6 ?: 5", 5.0),
            ("-a > a / 0", 1.0),
            ("if (a >= 6) { a | 1; } else 0", 7.0),
        ] {
            assert_eq!(with_six(text), expected, "{text}");
        }
        assert!(with_six("a / 0").is_nan() && with_six("a % 0").is_nan());
    }

    #[test]
    fn what_is_not_arithmetic_is_refused() {
        let (deep, long) = ("(".repeat(100_000) + "a", "a+".repeat(100_000) + "a");
        for text in ["", "1 + 2", "a +", "a b", "(a", "a.getClass()", "new('x')", "a = 1", "a é€", &deep, &long] {
            assert!(text.parse::<Formula>().is_err(), "{text}");
        }
    }
}
