//! Host names in the statically linked release.

/// A static glibc would load the machine's name-service modules, such as mDNS, which belong to
/// another glibc and can crash it. `/etc/hosts` and DNS are built in, so it keeps to those.
pub fn keep_to_built_in_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: both are static C strings, and no look-up is under way on another thread.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
