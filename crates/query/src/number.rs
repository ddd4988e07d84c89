use std::cmp::Ordering;
use std::ops::Add;

use tidemark_model::Value;

use crate::answer::Numbers;

/// A float holds every integer below this.
pub(crate) const EXACT_FLOATS_END: f64 = (1u64 << 53) as f64;

/// One value of an answer.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// A stored integer, or an exact result of stored integers.
    Integer(i128),
    /// Anything else. NaN marks a bucket that a fill policy left empty.
    Float(f64),
}

impl Number {
    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// An integer if the float is whole and certain to be exact.
    #[inline]
    pub(crate) fn integer_if_whole(float: f64) -> Self {
        let integer = float as i64;
        if integer as f64 == float && float.abs() < EXACT_FLOATS_END {
            Self::Integer(integer.into())
        } else {
            Self::Float(float)
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        // Numbers that round to one float are told apart as integers, which keeps the order transitive.
        let truncated = |number: &Self| match *number {
            Self::Integer(integer) => integer,
            Self::Float(float) => float as i128,
        };
        Some(self.to_f64().partial_cmp(&other.to_f64())?.then_with(|| truncated(self).cmp(&truncated(other))))
    }
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self, other) {
            // It would take 2^64 stored integers to overflow.
            (Self::Integer(left), Self::Integer(right)) => Self::Integer(left + right),
            _ => Self::Float(self.to_f64() + other.to_f64()),
        }
    }
}

/// What the kernels compute in. A query runs in `f64`, and again in [`Number`] if its integers prove too large.
pub(crate) trait Scalar: Sample + PartialOrd + Add<Output = Self> + Send + Sync + 'static {
    const ZERO: Self;
    const IS_EXACT: bool;

    fn from_i64(integer: i64) -> Self;

    fn from_f64(float: f64) -> Self;

    /// The column of an answer. `whole_are_integers` says whether it comes straight from stored integers.
    fn into_numbers(values: Vec<Self>, whole_are_integers: bool) -> Numbers;

    #[inline]
    fn is_nan(self) -> bool {
        self.float().is_nan()
    }

    /// The smaller of the two, or `self` if `other` is NaN.
    #[inline]
    fn lesser(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    /// The larger of the two, or `self` if `other` is NaN.
    #[inline]
    fn greater(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

impl Scalar for f64 {
    const ZERO: Self = 0.0;
    const IS_EXACT: bool = false;

    #[inline]
    fn from_i64(integer: i64) -> Self {
        integer as f64
    }

    #[inline]
    fn from_f64(float: f64) -> Self {
        float
    }

    fn into_numbers(values: Vec<Self>, whole_are_integers: bool) -> Numbers {
        if whole_are_integers { Numbers::FromIntegers(values) } else { Numbers::Floats(values) }
    }
}

impl Scalar for Number {
    const ZERO: Self = Self::Integer(0);
    const IS_EXACT: bool = true;

    fn from_i64(integer: i64) -> Self {
        Self::Integer(integer.into())
    }

    fn from_f64(float: f64) -> Self {
        Self::Float(float)
    }

    fn into_numbers(mut values: Vec<Self>, whole_are_integers: bool) -> Numbers {
        for value in values.iter_mut().filter(|value| value.to_f64().abs() < EXACT_FLOATS_END) {
            let float = value.to_f64();
            *value = if whole_are_integers { Self::integer_if_whole(float) } else { Self::Float(float) };
        }
        Numbers::Each(values)
    }
}

/// An element of a column that a kernel reads.
pub(crate) trait Sample: Copy {
    fn value(self) -> Value;

    #[inline]
    fn float(self) -> f64 {
        self.value().to_f64()
    }

    #[inline]
    fn scalar<V: Scalar>(self) -> V {
        match self.value() {
            Value::Integer(integer) => V::from_i64(integer),
            Value::Float(float) => V::from_f64(float),
        }
    }
}

impl Sample for i64 {
    #[inline]
    fn value(self) -> Value {
        Value::Integer(self)
    }
}

impl Sample for f64 {
    #[inline]
    fn value(self) -> Value {
        Value::Float(self)
    }
}

impl Sample for Value {
    #[inline]
    fn value(self) -> Value {
        self
    }
}

impl Sample for Number {
    fn value(self) -> Value {
        match self {
            Self::Integer(integer) => i64::try_from(integer).map_or(Value::Float(integer as f64), Value::Integer),
            Self::Float(float) => Value::Float(float),
        }
    }
}
