//! The order in which the sources of settings override one another.

use super::Layer;

/// The three sources of settings. The flags override the project's file, which overrides the user's file.
#[derive(Clone, Copy)]
pub(super) struct Layers<'a> {
    pub flags: &'a Layer,
    pub project: &'a Layer,
    pub user: &'a Layer,
}

impl<'a> Layers<'a> {
    /// Iterates over the layers, starting with the one that overrides the others.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a Layer> {
        [self.flags, self.project, self.user].into_iter()
    }

    /// Returns the value of `setting` from the first layer that sets it.
    pub fn get<T>(self, setting: impl FnMut(&'a Layer) -> Option<T>) -> Option<T> {
        self.iter().find_map(setting)
    }
}
