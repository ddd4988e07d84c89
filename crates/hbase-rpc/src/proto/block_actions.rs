//! The actions of a write, whose cells are all in the request's block. A request has thousands, which mostly differ
//! only in their index, so the rest is encoded once.

use prost::Message;

use super::{Mutation, MutationKind, NameBytesPair};

/// The keys of [`RegionAction::actions`](super::RegionAction) and of an [`Action`](super::Action)'s fields.
const ACTIONS: u8 = 3 << 3 | 2;
const INDEX: u8 = 1 << 3;
const MUTATION: u8 = 2 << 3 | 2;

#[derive(Default)]
pub struct BlockActions {
    /// The kind and the number of cells that `mutation` is the field for.
    last: Option<(MutationKind, i32)>,
    mutation: Vec<u8>,
}

impl BlockActions {
    /// Adds an action to an encoded region action.
    #[inline]
    pub fn append(&mut self, region: &mut Vec<u8>, mut index: u32, kind: MutationKind, cells: i32) {
        if self.last.replace((kind, cells)) != Some((kind, cells)) {
            self.mutation.clear();
            self.mutation.push(MUTATION);
            // It cannot fail, because a vector grows.
            let _ = mutation(kind, cells).encode_length_delimited(&mut self.mutation);
        }
        let start = region.len();
        region.extend([ACTIONS, 0, INDEX]);
        while index >= 0x80 {
            region.push(index as u8 | 0x80);
            index >>= 7;
        }
        region.push(index as u8);
        region.extend_from_slice(&self.mutation);
        // An action is far shorter than the 128 bytes from which its length would take two.
        region[start + 1] = (region.len() - start - 2) as u8;
    }
}

/// The server finds the row in the cells.
fn mutation(kind: MutationKind, cells_in_block: i32) -> Mutation {
    let return_nothing = || NameBytesPair { name: "_rr_".into(), value: vec![0] };
    let attributes = if kind == MutationKind::Append { vec![return_nothing()] } else { Vec::new() };
    Mutation { kind: kind as i32, attributes, cells_in_block, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Action, RegionAction};

    #[test]
    fn the_bytes_are_those_of_the_whole_message() {
        use MutationKind::{Append, Delete, Put};
        let (mut message, mut actions) = (RegionAction::default(), BlockActions::default());
        let mut encoded = message.encode_to_vec();
        for (index, kind, cells) in [(0, Put, 1), (127, Put, 1), (128, Delete, 1), (u32::MAX, Append, i32::MAX)] {
            actions.append(&mut encoded, index, kind, cells);
            message.actions.push(Action { index, mutation: Some(mutation(kind, cells)), get: None });
        }
        assert_eq!(encoded, message.encode_to_vec());
    }
}
