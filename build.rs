//! Links a release for Linux with the script that keeps the code of start-up together. See `docs/packages.md`.

use std::env::{VarError, var};

const SCRIPT: &str = "assets/start-up.ld";

fn main() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed={SCRIPT}");
    // The script makes linking slow, so the dev build does without it.
    if var("CARGO_CFG_TARGET_OS")? == "linux" && var("PROFILE")? == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/{SCRIPT}", var("CARGO_MANIFEST_DIR")?);
    }
    Ok(())
}
