//! Caches embeddings by the hash of their text, in memory and in an append-only file.
//!
//! Each record of the file is a key followed by one signed byte per dimension.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::logging::LogError;

/// A larger file is emptied when it is opened.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// The hash of a text.
pub type Key = [u8; 16];

#[derive(Default)]
pub struct EmbeddingCache {
    vectors: HashMap<Key, Vec<u8>>,
    /// This is `None` if the file cannot be written. New embeddings are then kept only in memory.
    file: Option<File>,
}

pub fn key(text: &str) -> Key {
    let hash = blake3::hash(text.as_bytes());
    std::array::from_fn(|index| hash.as_bytes()[index])
}

impl EmbeddingCache {
    /// Loads the cache at `path`, or creates it.
    pub fn open(path: &Path, dimensions: usize) -> Self {
        let bytes = match crate::text::read_bytes(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            result => result.log_error("cannot read the embedding cache").unwrap_or_default(),
        };
        let record_size = size_of::<Key>() + dimensions;
        let records = bytes.chunks_exact(record_size).filter_map(|record| record.split_first_chunk());
        let vectors = records.map(|(key, vector)| (*key, vector.to_vec())).collect();
        // A partly written last record is cut off, because it would shift all the records appended after it.
        let valid_length = bytes.len() - bytes.len() % record_size;
        let file = open_for_append(path, valid_length as u64).log_error("cannot open the embedding cache");
        Self { vectors, file }
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.vectors.contains_key(key)
    }

    /// Stores an embedding, scaled so that its largest value is ±127. Scaling does not change a cosine.
    pub fn insert(&mut self, key: Key, vector: &[f32]) {
        let max = vector.iter().map(|value| value.abs()).fold(f32::MIN_POSITIVE, f32::max);
        let quantized: Vec<u8> = vector.iter().map(|value| (value / max * 127.0).round() as i8 as u8).collect();
        if let Some(file) = &mut self.file
            && file.write_all(&[&key, &quantized[..]].concat()).log_error("cannot write the embedding cache").is_none()
        {
            self.file = None;
        }
        self.vectors.insert(key, quantized);
    }

    /// Returns the cosine similarity of two embeddings, if both are in the cache.
    pub fn cosine(&self, a: &Key, b: &Key) -> Option<f32> {
        let a = self.vectors.get(a)?;
        let b = self.vectors.get(b)?;
        Some(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1.0))
    }
}

fn open_for_append(path: &Path, length: u64) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    file.set_len(length)?;
    Ok(file)
}

/// Returns the dot product of two vectors of signed bytes.
fn dot(a: &[u8], b: &[u8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8)).sum::<i32>() as f32
}
