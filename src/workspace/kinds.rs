//! Tells what kind of file or folder a path is, mostly from its name.

use std::path::{Path, PathBuf};

use super::{Workspace, follow_links};
use crate::lang;
pub use crate::lang::{is_rebuildable, is_source};
use crate::platform;
use crate::text::pattern;

/// Where programs keep credentials and private history, relative to the home folder.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".npmrc",
    ".vault-token",
    ".password-store",
    ".terraform.d",
    ".gem/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".codex",
    ".claude/.credentials.json",
    ".claude/history.jsonl",
    ".claude/projects",
    ".claude/settings.json",
    ".claude.json",
    ".bash_history",
    ".zsh_history",
    "Library/Keychains",
];

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The places that hold credentials. The sandbox hides them, and reading one needs the user's consent.
pub fn credential_paths(workspace: &Workspace) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(home) = &workspace.user_home {
        paths.extend(CREDENTIALS.iter().map(|name| home.join(name)));
    }
    if let Some(cargo_home) = std::env::var_os("CARGO_HOME") {
        paths.push(Path::new(&cargo_home).join("credentials.toml"));
    }
    paths.extend(["/etc/shadow", "/etc/gshadow", "/etc/ssl/private"].map(platform::resolved_system_path));
    for path in paths.iter_mut().filter(|path| path.is_symlink()) {
        *path = follow_links(path);
    }
    // A user who starts the program inside one of them means to work there.
    paths.retain(|path| !workspace.root.starts_with(path));
    paths
}

/// Whether the file's whole purpose is to hold secrets, as with `.env` or a private key.
pub fn is_secret(path: &Path) -> bool {
    let name = lowercase_name(path);
    let secret = pattern!(
        r"(?x) ^\.env([._-].+|rc)?$ | ^\.dev\.vars$ | ^id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)?$
          | \.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|secrets?|tfvars(\.json)?|tfstate(\.backup)?)$
          | ^[._]netrc$ | ^\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|vault[_-](token|pass\w*))$
          | ^(credentials|kubeconfig|pgpass\.conf)$
          | ^\.?(secrets?|credentials|service[-_]account.*|client_secret.*)(\.\w+)?\.(json|ya?ml|toml|ini|properties|txt)$"
    );
    // Docker and Kubernetes keep each secret in a file of its own.
    let is_in_secrets_folder =
        path.parent().is_some_and(|folder| folder.ends_with("secrets") || folder.ends_with(".secrets"))
            && pattern!(r"^[\w-]+(\.txt)?$").is_match(&name)
            && !pattern!(r"^(readme|license|owners|makefile|dockerfile|build|cmakelists)\b").is_match(&name);
    let is_example =
        || pattern!(r"\b(example|sample|template|dist|schema)\b|_(example|sample)|\.d\.ts$").is_match(&name);
    let is_process_environment = path.starts_with("/proc") && name == "environ";
    is_process_environment || ((is_in_secrets_folder || secret.is_match(&name)) && !is_example())
}

/// If an edit of this file must be confirmed, describes what it is, such as "a CI file".
/// The path is relative to the workspace.
pub fn protection(relative: &Path) -> Option<&'static str> {
    let path = relative.to_string_lossy().to_lowercase();
    let kinds = [
        (pattern!(r"(^|/)(\.git|\.husky|\.githooks)(/|$)"), "part of git's own files"),
        (pattern!(r"(^|/)(\.coder(/|$)|\.mcp\.json$)"), "a setting of this program"),
        (
            pattern!(
                r"(?x) (^|/) ( (\.github/(workflows|actions)|\.circleci|\.buildkite|\.ci|\.woodpecker)(/|$)
                  | (\.gitlab-ci|\.travis|\.drone|\.?appveyor|azure-pipelines|bitbucket-pipelines)\.ya?ml$ | jenkinsfile$ )"
            ),
            "a CI file",
        ),
        (
            pattern!(
                r"(?x) \.tf$ | (^|/) ( ([\w-]+\.)?(docker|container)file(\.\w+)?$ | (docker-)?compose([.-][\w-]+)?\.ya?ml$ | procfile$
                  | (fly|netlify|wrangler)\.toml$ | vercel\.json$ | (serverless|cloudbuild|render|kustomization|chart)\.ya?ml$
                  | deploy\.sh$ | (k8s|kubernetes|helm|deploy|deployments?)/.*\.(ya?ml|json|sh|toml)$ )"
            ),
            "a deployment file",
        ),
        (lock_files(), "a lock file"),
        (pattern!(r"(^|/)(vendor|vendored|_vendor|third[-_]party|node_modules|site-packages)/"), "vendored code"),
        (
            pattern!(r"(^|/)(__)?generated(__)?/|\.pb\.go$|_pb2(_grpc)?\.pyi?$|[._]generated\.\w+$|\.min\.(js|css)$"),
            "a generated file",
        ),
    ];
    match kinds.iter().find(|(pattern, _)| pattern.is_match(&path)) {
        Some((_, kind)) => Some(kind),
        None if is_secret(relative) => Some("a credential file"),
        None => None,
    }
}

fn lock_files() -> &'static regex::Regex {
    pattern!(r"\.lockb?$|(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum)$")
}

/// Whether this is a package manager's lock file.
pub fn is_lock_file(path: &Path) -> bool {
    lock_files().is_match(&path.to_string_lossy())
}

/// Whether the first lines of a file say that a tool wrote it.
pub fn has_generated_header(content: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&content[..content.len().min(400)]);
    pattern!(r"(?im)^\W+.*(@generated\b|generated\b.*\bdo not (edit|modify))").is_match(&head)
}

/// Whether a path, relative to the workspace, is a test or lies in a folder of tests.
pub fn is_test(relative: &str) -> bool {
    lang::is_test(Path::new(relative))
}

/// Whether an ignored path is likely a tool's output, and not someone's data.
pub fn is_build_output(path: &Path) -> bool {
    is_rebuildable(path) || pattern!(r"^(\.git|\.?(build|dist|out|target|obj|bin|tmp|logs?|next|htmlcov|coverage|nyc_output))$|cache|\.(log|lock|pyc|o|a|so|class|egg-info|tsbuildinfo)$").is_match(&lowercase_name(path))
}

/// Whether this is the file through which Python finds an editable install.
pub fn is_import_hook(path: &Path) -> bool {
    lowercase_name(path).starts_with("__editable__")
}

/// The system's folders for temporary files.
pub fn temp_folders() -> Vec<PathBuf> {
    let folders = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let mut folders: Vec<_> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    folders.dedup();
    folders
}

/// Whether the path is inside a folder for temporary files, and in neither the workspace nor the home folder.
pub fn is_temporary(workspace: &Workspace, path: &Path) -> bool {
    let at_home = workspace.user_home.as_ref().is_some_and(|home| path.starts_with(home));
    !at_home && !workspace.contains(path) && temp_folders().iter().any(|temp| path.starts_with(temp) && path != temp)
}

/// Whether a path outside the workspace may be read without asking. That holds for what is no more private than the
/// workspace: system files, dependencies, the enclosing repository and temporary files.
pub fn is_readable_without_asking(workspace: &Workspace, path: &Path) -> bool {
    let system = [
        "/usr", "/lib", "/lib64", "/bin", "/sbin", "/opt", "/etc", "/nix", "/proc", "/sys", "/dev", "/Library",
        "/System",
    ];
    let dependency = pattern!(
        r"/(site-packages|dist-packages|node_modules|\.(agents|claude)/skills|\.rustup|\.pyenv|\.nvm|\.cargo/(registry|git|bin)|go/pkg/mod|\.m2/repository)(/|$)"
    );
    let repository = workspace.git.as_ref().filter(|git| Some(&git.top) != workspace.user_home.as_ref());
    system.iter().any(|folder| path.starts_with(platform::resolved_system_path(folder)))
        || dependency.is_match(&path.to_string_lossy())
        || repository.is_some_and(|git| path.starts_with(&git.top) || path.starts_with(&git.common))
        || is_temporary(workspace, &path.join("_"))
}
