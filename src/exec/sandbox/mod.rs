//! Limits what a command may write, read and reach.
//!
//! The policy gives each command a [`Confinement`]. A [`Sandbox`] turns it into a [`Profile`], which travels to the
//! command's supervisor and is enforced there by `linux` or `seatbelt`.

mod caches;
mod confinement;
mod denial;
mod guarantees;
mod kind;
mod layout;
#[cfg(target_os = "linux")]
pub mod linux;
mod ports;
mod profile;
mod scratch;
mod seatbelt;
mod view;

use std::io;
use std::path::{Path, PathBuf};

pub use confinement::Confinement;
pub use denial::SandboxDenial;
pub use kind::SandboxKind;
pub use ports::local_ports;
pub use profile::Profile;
pub use scratch::Scratch;
pub use view::ViewFile;

use self::caches::Caches;
use self::layout::PathLayout;
use self::view::OverlayView;
use crate::workspace::Workspace;

/// What the commands of one session share: the kind of sandbox, the build caches and, on Linux, the namespaces.
pub struct Sandbox {
    kind: SandboxKind,
    workspace: Workspace,
    state_folder: PathBuf,
    caches: Caches,
    forwards_ports: bool,
    #[cfg(target_os = "linux")]
    holder: Option<linux::holder::Holder>,
    /// Why each stronger kind of sandbox is not available.
    shortfalls: Vec<String>,
}

/// What one command needs to run in the sandbox.
#[derive(Default)]
pub struct CommandSetup {
    /// Without a profile, the command is not confined.
    pub profile: Option<Profile>,
    /// The files of its private view, which must be kept until it has ended.
    pub scratch: Option<Scratch>,
}

impl Sandbox {
    /// Returns a sandbox that confines nothing.
    pub fn none(workspace: &Workspace) -> Self {
        Self {
            kind: SandboxKind::None,
            workspace: workspace.clone(),
            state_folder: PathBuf::new(),
            caches: Caches::default(),
            forwards_ports: false,
            #[cfg(target_os = "linux")]
            holder: None,
            shortfalls: Vec::new(),
        }
    }

    /// Starts a sandbox whose commands may reach these `ports` of the machine.
    pub async fn start(
        kind: SandboxKind,
        workspace: &Workspace,
        state_folder: &Path,
        ports: &[u16],
    ) -> io::Result<Self> {
        crate::config::create_private_dir(state_folder)?;
        let sandbox = Self {
            kind,
            state_folder: state_folder.canonicalize()?,
            caches: Caches::find(workspace),
            forwards_ports: !ports.is_empty(),
            ..Self::none(workspace)
        };
        #[cfg(target_os = "linux")]
        if kind == SandboxKind::Namespaces {
            return sandbox.with_namespaces(ports).await;
        }
        Ok(sandbox)
    }

    #[cfg(target_os = "linux")]
    async fn with_namespaces(mut self, ports: &[u16]) -> io::Result<Self> {
        let caches = self.caches.folders();
        let holder = linux::holder::Holder::start(&self.workspace.root, &self.state_folder, caches, ports).await?;
        self.caches.mark_layered(holder.layered_caches());
        self.holder = Some(holder);
        Ok(self)
    }

    pub fn with_shortfalls(self, shortfalls: Vec<String>) -> Self {
        Self { shortfalls, ..self }
    }

    pub fn kind(&self) -> SandboxKind {
        self.kind
    }

    pub async fn stop(self) {
        #[cfg(target_os = "linux")]
        if let Some(holder) = self.holder {
            holder.stop().await;
        }
    }

    /// Works out how to confine one command. With `view_files`, it runs in a private view with those changes.
    pub fn set_up_command(
        &self,
        confinement: &Confinement,
        view_files: Option<&[ViewFile]>,
    ) -> io::Result<CommandSetup> {
        if view_files.is_some() && (self.kind != SandboxKind::Namespaces || confinement.unsandboxed) {
            return Err(io::Error::other("a private view needs the sandbox with Linux user namespaces"));
        }
        if confinement.unsandboxed || self.kind == SandboxKind::None {
            return Ok(CommandSetup::default());
        }
        let mut profile = Profile {
            kind: self.kind,
            holder_pid: self.holder_pid(),
            layout: PathLayout::new(&self.workspace, &self.caches, confinement),
            network: confinement.network,
            view: None,
        };
        let Some(files) = view_files else { return Ok(CommandSetup { profile: Some(profile), scratch: None }) };

        let scratch = Scratch::new(&self.state_folder)?;
        let project = layout::project_folders(&self.workspace);
        let mut view = OverlayView::stage(&scratch, files, project, self.caches.writable_paths())?;
        view.has_own_network = !self.forwards_ports && !confinement.network;
        profile.view = Some(view);
        Ok(CommandSetup { profile: Some(profile), scratch: Some(scratch) })
    }

    fn holder_pid(&self) -> Option<u32> {
        #[cfg(target_os = "linux")]
        if let Some(holder) = &self.holder {
            return Some(holder.pid());
        }
        None
    }

    /// Lists the sandbox's guarantees, each with whether it holds.
    pub fn describe(&self) -> Vec<(bool, String)> {
        guarantees::list(self.kind, &self.caches, &self.shortfalls)
    }
}
