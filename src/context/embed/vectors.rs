//! Embeddings by the hash of their text, a byte a dimension, kept in an append-only cache file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

/// A larger cache is started afresh.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub type Key = [u8; 16];

#[derive(Default)]
pub struct Vectors {
    known: HashMap<Key, Vec<u8>>,
    file: Option<File>,
}

pub fn key(text: &str) -> Key {
    std::array::from_fn({
        let hash = blake3::hash(text.as_bytes());
        move |at| hash.as_bytes()[at]
    })
}

impl Vectors {
    pub fn open(path: &Path, width: usize) -> Self {
        let (record, bytes) =
            (size_of::<Key>() + width, crate::text::read_bytes(path, MAX_FILE_BYTES).unwrap_or_default());
        let known = bytes
            .chunks_exact(record)
            .filter_map(|record| record.split_first_chunk())
            .map(|(key, vector)| (*key, vector.to_vec()))
            .collect();
        let file = File::options().append(true).create(true).open(path).ok();
        // A torn record would shift all later ones.
        Self { known, file: file.filter(|file| file.set_len((bytes.len() - bytes.len() % record) as u64).is_ok()) }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.known.contains_key(key)
    }

    pub fn add(&mut self, key: Key, vector: &[f32]) {
        let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let bytes: Vec<u8> = vector.iter().map(|value| (value / largest * 127.0).round() as i8 as u8).collect();
        self.file.take_if(|file| file.write_all(&[&key, &bytes[..]].concat()).is_err());
        self.known.insert(key, bytes);
    }

    pub fn cosine(&self, a: &Key, b: &Key) -> Option<f32> {
        let dot = |a: &[u8], b: &[u8]| {
            a.iter().zip(b).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8)).sum::<i32>() as f32
        };
        let (a, b) = (self.known.get(a)?, self.known.get(b)?);
        Some(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1.0))
    }
}
