//! Limits what a command may write, read and reach.
//!
//! The policy gives each command a [`Confinement`]. A [`Sandbox`] turns it into a [`Profile`], which travels to the
//! command's supervisor and is enforced there by `linux` or `seatbelt`.

mod build_output;
mod caches;
mod confinement;
mod denial;
mod diagnosis;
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
use std::sync::Arc;

pub use confinement::Confinement;
pub use denial::{Refusal, SandboxDenial, host_rule};
pub use diagnosis::Diagnosis;
pub use kind::SandboxKind;
#[cfg(target_os = "linux")]
pub use linux::refusals::RefusalWatch;
pub use ports::{is_port_denied, local_ports};
pub use profile::Profile;
pub use scratch::Scratch;
pub use view::ViewFile;

use self::caches::Caches;
use self::layout::PathLayout;
use self::view::OverlayView;
use super::localhost::Bridge;
use crate::workspace::Workspace;

/// Other systems do not show which connections they refuse.
#[cfg(not(target_os = "linux"))]
pub enum RefusalWatch {}

#[cfg(not(target_os = "linux"))]
impl RefusalWatch {
    pub fn start(_: &Profile) -> Option<Self> {
        None
    }

    pub fn follow(&self, _: impl Fn(Refusal)) {}

    pub fn flush(&self, _: impl Fn(Refusal)) {}
}

/// What the commands of one session share: the kind of sandbox, the build caches and, on Linux, the namespaces.
pub struct Sandbox {
    kind: SandboxKind,
    workspace: Workspace,
    state_folder: PathBuf,
    caches: Caches,
    /// The ports of the user's own services that commands may reach.
    open_ports: Vec<u16>,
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
            open_ports: Vec::new(),
            #[cfg(target_os = "linux")]
            holder: None,
            shortfalls: Vec::new(),
        }
    }

    pub async fn start(kind: SandboxKind, workspace: &Workspace, state_folder: &Path) -> io::Result<Self> {
        crate::config::create_private_dir(state_folder)?;
        let sandbox = Self {
            kind,
            state_folder: state_folder.canonicalize()?,
            caches: Caches::find(workspace),
            ..Self::none(workspace)
        };
        #[cfg(target_os = "linux")]
        if kind == SandboxKind::Namespaces {
            return sandbox.with_namespaces().await;
        }
        Ok(sandbox)
    }

    #[cfg(target_os = "linux")]
    async fn with_namespaces(mut self) -> io::Result<Self> {
        let caches = self.caches.folders();
        let holder = linux::holder::Holder::start(&self.workspace.root, &self.state_folder, caches).await?;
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

    /// Returns what joins the sandbox's network to the host's, if it has one of its own.
    pub fn bridge(&self) -> Option<Arc<Bridge>> {
        #[cfg(target_os = "linux")]
        if let Some(holder) = &self.holder {
            return Some(holder.bridge().clone());
        }
        None
    }

    pub fn set_open_ports(&mut self, ports: &[u16]) {
        self.open_ports = ports.to_vec();
        if let Some(bridge) = self.bridge() {
            bridge.allow(ports);
        }
    }

    /// Makes the build output around a refused path writable. Returns false if that changes nothing.
    pub fn allow_build_output(&mut self, refused: &Path) -> bool {
        build_output::containing(&self.workspace, refused).is_some_and(|folder| self.caches.add_build_output(folder))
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
        let project = layout::project_folders(&self.workspace, &self.caches);
        let mut view = OverlayView::stage(&scratch, files, project, self.caches.writable_paths())?;
        view.has_own_network = self.open_ports.is_empty() && !confinement.network;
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
