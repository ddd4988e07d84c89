//! A delete that immutable data has yet to reflect.

use roaring::RoaringBitmap;
use tidemark_model::Window;

use crate::ids::{Family, decode_ordinals, encode_ordinals};
use crate::wire::{Decoded, Put, Reader};

#[derive(Clone, Debug, PartialEq)]
pub struct Tombstone {
    /// Counts deletes from 1. Each segment and buffer knows how many it reflects, and only later ones apply to it.
    pub sequence: u64,
    /// Its parts are meant too.
    pub family: Family,
    pub window: Window,
    pub ordinals: RoaringBitmap,
}

impl Tombstone {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.sequence);
        out.put_varint(self.family.0.into());
        out.put_window(self.window);
        let mut ordinals = Vec::new();
        encode_ordinals(&self.ordinals, &mut ordinals);
        out.put_bytes(&ordinals);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self {
            sequence: reader.varint()?,
            family: Family(reader.narrow()?),
            window: reader.window()?,
            ordinals: decode_ordinals(reader.bytes()?)?,
        })
    }
}
