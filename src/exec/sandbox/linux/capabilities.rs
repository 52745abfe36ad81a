//! Gives up the capabilities that a command inherits from root or from a user namespace.

use anyhow::Result;

/// `CAP_CHOWN`, `CAP_DAC_OVERRIDE` and `CAP_FOWNER`, which root needs to work on another user's checkout.
const KEPT_BY_ROOT: u32 = 0b1011;

pub fn drop_unneeded() -> Result<()> {
    let kept = if nix::unistd::geteuid().is_root() { KEPT_BY_ROOT } else { 0 };
    // Version 3 of the interface, for this process.
    let mut header = [0x2008_0522_u32, 0];
    // The effective, permitted and inheritable sets, for the low and then the high 32 capabilities.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the layout that the kernel expects, and outlive the calls.
    let result = unsafe {
        libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr());
        sets = [sets[0] & kept, sets[1] & kept, 0, 0, 0, 0];
        libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr())
    };
    nix::errno::Errno::result(result)?;
    Ok(())
}
