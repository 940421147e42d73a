//! The page's tables in a form that is small to make, to send and to load. `page/data.js` reads it.
//!
//! Most texts recur, so each is written once, and a cell is a position among the texts of the columns of its name.
//! A column holds the steps from one position to the next, which are nearly all 0 or 1. Both are compressed as they
//! come, so no table is ever in memory.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    hash::BuildHasher,
    io::{self, BufWriter, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

struct Compressed(BufWriter<GzEncoder<Vec<u8>>>);

impl Default for Compressed {
    fn default() -> Self {
        Self(BufWriter::new(GzEncoder::new(Vec::new(), Compression::default())))
    }
}

impl Compressed {
    fn into_base64(self) -> io::Result<String> {
        Ok(BASE64_STANDARD.encode(self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?))
    }
}

#[derive(Default)]
struct Texts {
    /// JSON strings, with commas between them.
    written: Compressed,
    /// By a text's hash, since the texts can take a hundred megabytes. The key is random, and the odds that two of a
    /// million texts collide are one in thirty million.
    positions: HashMap<u64, i32>,
}

impl Texts {
    fn position(&mut self, text: &str) -> io::Result<i32> {
        let (hash, next) = (self.positions.hasher().hash_one(text), self.positions.len());
        match self.positions.entry(hash) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => {
                if next > 0 {
                    self.written.0.write_all(b",")?;
                }
                serde_json::to_writer(&mut self.written.0, text)?;
                Ok(*new.insert(i32::try_from(next).map_err(io::Error::other)?))
            }
        }
    }
}

#[derive(Serialize)]
struct Column {
    name: String,
    /// 32-bit integers, the low byte first.
    steps: String,
}

#[derive(Default)]
pub struct Packer {
    /// By the columns' name.
    texts: BTreeMap<String, Texts>,
    tables: BTreeMap<&'static str, Vec<Column>>,
}

#[derive(Serialize)]
struct Packed {
    texts: BTreeMap<String, String>,
    tables: BTreeMap<&'static str, Vec<Column>>,
}

impl Packer {
    pub fn add<Row>(
        &mut self,
        table: &'static str,
        columns: &[impl AsRef<str>],
        rows: impl Iterator<Item = Row>,
    ) -> io::Result<()>
    where
        Row: IntoIterator<Item: AsRef<str>>,
    {
        struct Open {
            name: String,
            texts: Texts,
            steps: Compressed,
            last: i32,
        }
        let mut open = Vec::new();
        for name in columns.iter().map(AsRef::as_ref) {
            let texts = self.texts.remove(name).unwrap_or_default();
            open.push(Open { name: name.into(), texts, steps: Compressed::default(), last: 0 });
        }
        for row in rows {
            for (column, text) in open.iter_mut().zip(row) {
                let position = column.texts.position(text.as_ref())?;
                column.steps.0.write_all(&(position - column.last).to_le_bytes())?;
                column.last = position;
            }
        }
        for Open { name, texts, steps, .. } in open {
            self.texts.insert(name.clone(), texts);
            self.tables.entry(table).or_default().push(Column { name, steps: steps.into_base64()? });
        }
        Ok(())
    }

    /// Safe inside a script element.
    pub fn into_json(self) -> io::Result<String> {
        let texts = self.texts.into_iter().map(|(name, texts)| Ok((name, texts.written.into_base64()?)));
        let packed = Packed { texts: texts.collect::<io::Result<_>>()?, tables: self.tables };
        Ok(serde_json::to_string(&packed)?.replace('<', "\\u003c"))
    }
}
