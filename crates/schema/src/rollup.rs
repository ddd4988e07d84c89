//! Rollups, one to a cell, in tables of their own whose rows are cut into slots of one interval.
//!
//! ```text
//! aggregator id: u8 | ssssssss ssssFLLL     s: slot    F, L: as for a point
//! ```
//!
//! Before 2.4 the aggregator's name and a colon stood in place of its id.

use tidemark_model::Value;

use crate::point::Qualifier;
use crate::{Cell, FloatWidth, Malformed, OwnedCell, StoredPoint};

/// Makes `cell` the rollup of one aggregator in a slot below 4096.
pub fn encode(aggregator: u8, slot: u16, value: Value, floats: FloatWidth, cell: &mut OwnedCell) {
    let stored = StoredPoint::from_value(value, floats, 0, false);
    let [high, low] = (slot << 4 | u16::from(stored.flags())).to_be_bytes();
    cell.qualifier.clear();
    cell.qualifier.extend_from_slice(&[aggregator, high, low]);
    cell.value.clear();
    stored.write_value(&mut cell.value);
}

/// What the qualifiers of an aggregator begin with, in each of their two forms.
pub fn prefixes(aggregator: u8, aggregator_name: &str) -> [Vec<u8>; 2] {
    [vec![aggregator], format!("{aggregator_name}:").into_bytes()]
}

/// The slot of a qualifier, if it is of the aggregator with this id and lower-case name.
pub fn slot(qualifier: &[u8], aggregator: u8, aggregator_name: &str) -> Option<u16> {
    let (prefix, &slot_and_flags) = qualifier.split_last_chunk()?;
    let is_wanted = prefix == [aggregator] || prefix.strip_suffix(b":") == Some(aggregator_name.as_bytes());
    is_wanted.then(|| u16::from_be_bytes(slot_and_flags) >> 4)
}

/// The slot and value of a cell, if it is of the aggregator with this id and lower-case name.
pub fn decode(cell: Cell<'_>, aggregator: u8, aggregator_name: &str) -> Result<Option<(u16, Value)>, Malformed> {
    let (Some(slot), Some(&flags)) = (slot(cell.qualifier, aggregator, aggregator_name), cell.qualifier.last()) else {
        return Ok(None);
    };
    Ok(Some((slot, Qualifier::of_flags(flags).take_value(&mut { cell.value })?.value())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_qualifier_are_read() {
        let mut cell = OwnedCell::default();
        encode(1, 23, Value::Integer(300), FloatWidth::Shortest, &mut cell);
        assert_eq!((&*cell.qualifier, &*cell.value), (&[1, 0x01, 0x71][..], &[0x01, 0x2C][..]));
        assert_eq!(decode(cell.as_ref(), 1, "count"), Ok(Some((23, Value::Integer(300)))));
        assert_eq!(decode(cell.as_ref(), 0, "sum"), Ok(None));

        let named = Cell { qualifier: b"count:\x01\x71", ..cell.as_ref() };
        assert_eq!(decode(named, 1, "count"), Ok(Some((23, Value::Integer(300)))));
        assert_eq!(decode(named, 0, "sum"), Ok(None));
    }
}
