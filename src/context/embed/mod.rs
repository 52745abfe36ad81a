//! Sentence embeddings from MiniLM, made on one low-priority thread and cached by content.
//! The model is loaded on first use; where it cannot be had, every similarity is simply unknown.

pub mod encoder;
mod fetch;
mod kernels;
mod vectors;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use self::encoder::Encoder;
use self::vectors::{Key, Vectors};

pub const BATCH: usize = 6;

pub enum Source {
    Folder(PathBuf),
    /// The hub's cache if the model is there, else a download into this folder.
    Hub(PathBuf),
    Off,
}

pub struct Embedder {
    shared: Arc<Shared>,
    /// Taken by the first use.
    start: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    vectors: Vectors,
    /// The most urgent last.
    queue: Vec<(Key, Arc<str>)>,
    is_working: bool,
    has_ended: bool,
}

impl Embedder {
    /// `report` is told of a download's progress, and of why there is no model.
    pub fn new(source: Source, cache: PathBuf, report: impl Fn(String) + Send + 'static) -> Self {
        let shared = Arc::<Shared>::default();
        let worker = shared.clone();
        let work = move || {
            let loaded = fetch::folder(source, &report)
                .and_then(|folder| folder.map(|folder| Encoder::load(&folder)).transpose());
            if let Err(error) =
                loaded.and_then(|encoder| encoder.map_or(Ok(()), |encoder| worker.work(&encoder, cache)))
            {
                report(format!("Searching by keyword alone, as the embedding model cannot be had: {error:#}"));
            }
            worker.state.lock().has_ended = true;
            worker.changed.notify_all();
        };
        // Within a pool of one, candle's matrix products stay on this thread too.
        let start = move || {
            rayon::ThreadPoolBuilder::new()
                .panic_handler(|_| tracing::error!("embedding failed"))
                .num_threads(1)
                .start_handler(|_| lower_priority())
                .build()
                .map(|pool| pool.spawn(work))
                .unwrap_or_default()
        };
        Self { shared, start: Mutex::new(Some(Box::new(start))) }
    }

    /// The cosine of each text with `query`, where it is known by `deadline`. Texts come most urgent first,
    /// and those left over are embedded in the background.
    pub fn similarities(&self, query: &str, texts: &[Arc<str>], deadline: Instant) -> Vec<Option<f32>> {
        let (query, keys) =
            ((vectors::key(query), Arc::from(query)), texts.iter().map(|text| vectors::key(text)).collect::<Vec<_>>());
        let mut state = self.shared.state.lock();
        state.queue = keys
            .iter()
            .copied()
            .zip(texts.iter().cloned())
            .rev()
            .chain([query.clone()])
            .filter(|(key, _)| !state.vectors.has(key))
            .collect();
        if let Some(start) = self.start.lock().take() {
            start();
        }
        self.shared.changed.notify_all();
        self.shared.changed.wait_while_until(
            &mut state,
            |state| !state.has_ended && (state.is_working || !state.queue.is_empty()),
            deadline,
        );
        keys.iter().map(|key| state.vectors.cosine(&query.0, key)).collect()
    }
}

impl Drop for Embedder {
    fn drop(&mut self) {
        self.shared.state.lock().has_ended = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn work(&self, encoder: &Encoder, cache: PathBuf) -> anyhow::Result<()> {
        let vectors = Vectors::open(&cache.join(format!("embeddings-1-{}.bin", encoder.fingerprint)), encoder.width());
        let mut state = self.state.lock();
        state.vectors = vectors;
        while !state.has_ended {
            let State { queue, vectors, .. } = &mut *state;
            let (keys, texts): (Vec<Key>, Vec<Arc<str>>) =
                std::iter::from_fn(|| queue.pop()).filter(|(key, _)| !vectors.has(key)).take(BATCH).unzip();
            state.is_working = !keys.is_empty();
            if keys.is_empty() {
                self.changed.notify_all();
                self.changed.wait(&mut state);
                continue;
            }
            let embedded = parking_lot::MutexGuard::unlocked(&mut state, || {
                encoder.encode(&texts.iter().map(AsRef::as_ref).collect::<Vec<_>>())
            })?;
            for (key, vector) in keys.into_iter().zip(embedded) {
                state.vectors.add(key, &vector);
            }
        }
        Ok(())
    }
}

fn lower_priority() {
    // SAFETY: plain integers are passed. On Linux, 0 means the calling thread alone.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, 10)
    };
}
