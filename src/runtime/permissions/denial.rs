//! The ways in which a call can be turned down.

/// Why a call was not allowed to run.
#[derive(Debug)]
pub enum Denial {
    /// The rules refused it for this reason, or nobody was there to approve it.
    Refused(String),
    /// The user said no, perhaps with a comment.
    Declined(Option<String>),
    /// The user wants an edit revised, as this account of their review tells. It does not count against the model.
    ChangesRequested(String),
    Interrupted,
}

impl Denial {
    /// Returns what the model is told.
    pub fn for_model(&self) -> String {
        match self {
            Self::Refused(why) => format!("Refused: {why}. Nothing was done. Do not work around this."),
            Self::Declined(None) => {
                "The user said no. Nothing was done. Do not retry it; go on another way, or ask.".to_owned()
            }
            Self::Declined(Some(comment)) => format!("The user said no, and nothing was done. They say: {comment}"),
            Self::ChangesRequested(account) => format!("No file was changed yet.\n{account}"),
            Self::Interrupted => "Cancelled: the turn was interrupted before this was done.".to_owned(),
        }
    }

    /// Returns a few words for the user.
    pub fn summary(&self) -> String {
        match self {
            Self::Refused(why) => format!("refused: {why}"),
            Self::Declined(None) => "denied".to_owned(),
            Self::Declined(Some(comment)) => format!("denied: {comment}"),
            Self::ChangesRequested(_) => "changes requested".to_owned(),
            Self::Interrupted => "cancelled".to_owned(),
        }
    }
}
