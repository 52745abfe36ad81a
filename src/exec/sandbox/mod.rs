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

use futures::future::BoxFuture;

pub use confinement::Confinement;
pub use denial::{Refusal, SandboxDenial, host_rule};
pub use diagnosis::Diagnosis;
pub use kind::SandboxKind;
#[cfg(target_os = "linux")]
pub use linux::broker::Handover;
#[cfg(target_os = "linux")]
pub use linux::refusals::RefusalWatch;
pub use ports::{is_port_denied, local_ports};
pub use profile::Profile;
pub use scratch::{Scratch, remove_tree};
pub use view::{CopyEntry, FailureCause, View, ViewFile, lasting as lasting_copy};

use self::caches::Caches;
use self::layout::PathLayout;
use self::profile::Sockets;
use self::view::{CopyView, OverlayView};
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

/// Other systems have no socket broker.
#[cfg(not(target_os = "linux"))]
pub enum Handover {}

#[cfg(not(target_os = "linux"))]
impl Handover {
    pub fn new(_: &Profile) -> anyhow::Result<Option<Self>> {
        Ok(None)
    }

    pub fn submit(self) -> anyhow::Result<()> {
        match self {}
    }

    pub fn serve(self, _: &Profile, _: nix::unistd::Pid, _: impl Fn(Refusal)) {}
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

    /// Prepares a private view with `files` changed. The future does not borrow the sandbox, as a copy takes time.
    pub fn open_view(&self, files: &[ViewFile]) -> BoxFuture<'static, io::Result<Arc<dyn View>>> {
        let kind = self.kind;
        let workspace = self.workspace.clone();
        let state_folder = self.state_folder.clone();
        let project = layout::project_folders(&self.workspace, &self.caches);
        let caches = self.caches.writable_paths();
        let files = files.to_vec();
        Box::pin(async move {
            if let Some((path, _)) =
                files.iter().find(|(path, _)| !project.iter().any(|folder| path.starts_with(folder)))
            {
                return Err(io::Error::other(format!("{} is outside the workspace", path.display())));
            }
            let view: Arc<dyn View> = match kind {
                SandboxKind::None => return Err(io::Error::other("a private view needs a sandbox")),
                SandboxKind::Namespaces => Arc::new(OverlayView::stage(&state_folder, &files, project, caches)?),
                _ => Arc::new(CopyView::open(workspace, project, &state_folder, files).await?),
            };
            Ok(view)
        })
    }

    /// Works out how to confine one command. Without a profile, it is not confined.
    pub fn profile(&self, confinement: &Confinement, view: Option<&dyn View>) -> io::Result<Option<Profile>> {
        if confinement.unsandboxed || self.kind == SandboxKind::None {
            return if view.is_some() { Err(io::Error::other("a private view needs a sandbox")) } else { Ok(None) };
        }
        let sockets = match self.kind {
            SandboxKind::Namespaces => Sockets::Isolated,
            SandboxKind::Landlock => Sockets::Brokered,
            // Seatbelt keeps a command to this machine, which is enough for any code but an unapproved diff.
            SandboxKind::Seatbelt if view.is_none() => Sockets::Shared,
            _ if confinement.is_check => Sockets::Shared,
            _ => Sockets::Refused,
        };
        let mut confinement = view.map_or_else(|| confinement.clone(), |view| view.confine(confinement));
        if let Some(copy) = &self.workspace.copy {
            lasting_copy::confine(copy, &self.workspace, &mut confinement);
        }
        Ok(Some(Profile {
            kind: self.kind,
            holder_pid: self.holder_pid(),
            layout: PathLayout::new(&self.workspace, &self.caches, &confinement),
            network: confinement.network,
            sockets,
            open_ports: self.open_ports.clone(),
            view: view.map(View::entry),
        }))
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
