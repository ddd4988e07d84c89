//! Lossless compression of columns. `docs/formats/columns.md` has the bytes.
//!
//! [`values`] turns a column of numbers into integers, [`integers`] takes out what is predictable about those, and
//! [`block`] writes what remains in close to the fewest bits. Chunks are short, from a few points to a few thousand,
//! so there are no tables to store or build: every choice is a closed-form estimate or comes from a small sample.
//!
//! The hot loops are plain code that vectorises. Each is compiled twice, and the copy for AVX2 is used where the
//! processor has it.

mod bits;
mod block;
pub mod decimal;
pub mod integers;
pub mod values;

#[cfg(test)]
mod tests;
