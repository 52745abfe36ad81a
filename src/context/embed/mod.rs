//! Computes sentence embeddings with MiniLM on one low-priority thread, and caches them by content.
//!
//! The model is loaded on first use. If it is not available, every similarity is unknown.

mod cache;
pub mod encoder;
mod fetch;
mod kernels;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex, MutexGuard};

use self::cache::{EmbeddingCache, Key};
use self::encoder::Encoder;
use crate::logging::LogError;

/// The number of texts that are encoded together.
pub const BATCH_SIZE: usize = 6;

/// Where the model's files come from.
pub enum Source {
    /// A folder that already holds the files.
    Folder(PathBuf),
    /// The Hugging Face cache if it has the model, and otherwise a download into this folder.
    Hub(PathBuf),
    /// The user has turned embeddings off.
    Off,
}

/// A handle to the thread that computes embeddings. Dropping it stops the thread.
pub struct Embedder {
    shared: Arc<Shared>,
    /// The worker waits here until the first use starts it.
    unstarted_worker: Mutex<Option<Worker>>,
}

/// What the handle and the worker share.
#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    cache: EmbeddingCache,
    /// The texts that are waiting to be embedded, with the most urgent last.
    queue: Vec<Job>,
    is_encoding: bool,
    /// Whether the worker has ended, or has been told to.
    is_stopped: bool,
}

/// A text to embed.
struct Job {
    key: Key,
    text: Arc<str>,
}

/// Loads the model and embeds the texts in the queue.
struct Worker {
    shared: Arc<Shared>,
    source: Source,
    cache_folder: PathBuf,
    report: Box<dyn Fn(String) + Send>,
}

impl Embedder {
    /// `report` gets messages for the user: the progress of a download, or why the model is not available.
    pub fn new(source: Source, cache_folder: PathBuf, report: impl Fn(String) + Send + 'static) -> Self {
        let shared = Arc::<Shared>::default();
        let worker = Worker { shared: shared.clone(), source, cache_folder, report: Box::new(report) };
        Self { shared, unstarted_worker: Mutex::new(Some(worker)) }
    }

    /// Returns the cosine similarity of each text to `query`, or `None` for a text that is not embedded by `deadline`.
    /// The texts are embedded in order, and the work goes on in the background after the deadline.
    pub fn similarities(&self, query: &str, texts: &[Arc<str>], deadline: Instant) -> Vec<Option<f32>> {
        let query_key = cache::key(query);
        let keys: Vec<Key> = texts.iter().map(|text| cache::key(text)).collect();

        let mut state = self.shared.state.lock();
        state.queue.clear();
        for (key, text) in keys.iter().zip(texts).rev() {
            state.enqueue(*key, text);
        }
        state.enqueue(query_key, &Arc::from(query));
        if let Some(worker) = self.unstarted_worker.lock().take() {
            state.is_stopped = worker.spawn().log_error("cannot start the embedding thread").is_none();
        }
        self.shared.changed.notify_all();
        self.shared.changed.wait_while_until(&mut state, |state| state.is_busy(), deadline);
        keys.iter().map(|key| state.cache.cosine(&query_key, key)).collect()
    }
}

impl Drop for Embedder {
    fn drop(&mut self) {
        self.shared.stop();
    }
}

impl Shared {
    fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.changed.notify_all();
    }
}

impl State {
    fn is_busy(&self) -> bool {
        !self.is_stopped && (self.is_encoding || !self.queue.is_empty())
    }

    fn enqueue(&mut self, key: Key, text: &Arc<str>) {
        if !self.cache.contains(&key) {
            self.queue.push(Job { key, text: text.clone() });
        }
    }

    /// Takes the most urgent jobs, skipping any text that has been cached since it was queued.
    fn take_batch(&mut self) -> Vec<Job> {
        let mut batch = Vec::new();
        while batch.len() < BATCH_SIZE
            && let Some(job) = self.queue.pop()
        {
            if !self.cache.contains(&job.key) {
                batch.push(job);
            }
        }
        batch
    }
}

impl Worker {
    /// Runs the worker in a rayon pool of one thread, so that candle's matrix products stay on that thread too.
    fn spawn(self) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .start_handler(|_| crate::platform::lower_thread_priority())
            .build()?;
        pool.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| self.run())).unwrap_or_else(|_| Err(anyhow!("it hit a bug")));
            if let Err(error) = result {
                (self.report)(format!(
                    "Searching by keyword alone, as the embedding model is not available: {error:#}"
                ));
            }
            // No search waits for a worker that has ended, however it ended.
            self.shared.stop();
        });
        Ok(())
    }

    fn run(&self) -> Result<()> {
        let Some(folder) = fetch::model_folder(&self.source, &*self.report)? else { return Ok(()) };
        let encoder = Encoder::load(&folder)?;
        let cache = open_cache(&self.cache_folder, &encoder);

        let mut state = self.shared.state.lock();
        state.cache = cache;
        while !state.is_stopped {
            let batch = state.take_batch();
            state.is_encoding = !batch.is_empty();
            if batch.is_empty() {
                self.shared.changed.notify_all();
                self.shared.changed.wait(&mut state);
                continue;
            }
            let texts: Vec<&str> = batch.iter().map(|job| &*job.text).collect();
            let vectors = MutexGuard::unlocked(&mut state, || encoder.encode(&texts))?;
            for (job, vector) in batch.iter().zip(vectors) {
                state.cache.insert(job.key, &vector);
            }
        }
        Ok(())
    }
}

/// Each model has its own cache file. The 1 in the name is the version of the format.
fn open_cache(folder: &Path, encoder: &Encoder) -> EmbeddingCache {
    EmbeddingCache::open(&folder.join(format!("embeddings-1-{}.bin", encoder.fingerprint())), encoder.dimensions())
}
