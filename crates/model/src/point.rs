use crate::Timestamp;

/// A stored number. An integer stays an integer, and a float is always finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Written without a point or an exponent.
    Integer(i64),
    /// Anything else.
    Float(f64),
}

impl Value {
    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

/// One number of one series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When it was measured.
    pub time: Timestamp,
    /// What was measured.
    pub value: Value,
}
