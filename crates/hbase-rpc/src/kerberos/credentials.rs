//! The client's own credentials.
//!
//! `libgssapi` has no safe way to name a keytab. The alternative, `KRB5_CLIENT_KTNAME`, would have to be set in a
//! process that already has threads.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use libgssapi::credential::Cred;
use libgssapi::error::{Error, MajorFlags};
use libgssapi_sys as gss;

use crate::Kerberos;

/// Finds a ticket. With a keytab, the library fetches one when it has none or the last is half spent.
pub(super) fn acquire(kerberos: &Kerberos) -> Result<Cred, String> {
    let principal = kerberos.principal.as_deref();
    let Some(keytab) = &kerberos.keytab else {
        return acquire_from(principal, &[]).map_err(|error| format!("no keytab is set, and no ticket: {error}"));
    };
    let failed = |cause: &dyn std::fmt::Display| format!("cannot log in from {}: {cause}", keytab.display());
    // The library would report a file that it cannot read as a missing ticket.
    std::fs::File::open(keytab).map_err(|error| failed(&error))?;
    let path = CString::new(keytab.as_os_str().as_bytes()).map_err(|error| failed(&error))?;
    // In memory, so that the user's own tickets are neither used nor replaced.
    let cache = CString::new(format!("MEMORY:{principal:?}{keytab:?}")).map_err(|error| failed(&error))?;
    acquire_from(principal, &[(c"client_keytab", &path), (c"ccache", &cache)]).map_err(|error| {
        let principal = principal.unwrap_or("any principal");
        failed(&format_args!("it has no valid key for {principal}, or the KDC is away: {error}"))
    })
}

fn acquire_from(principal: Option<&str>, store: &[(&CStr, &CStr)]) -> Result<Cred, Error> {
    let element =
        |(key, value): &(&CStr, &CStr)| gss::gss_key_value_element_desc { key: key.as_ptr(), value: value.as_ptr() };
    let mut elements: Vec<_> = store.iter().map(element).collect();
    let store = gss::gss_key_value_set_desc { count: elements.len() as u32, elements: elements.as_mut_ptr() };
    let (mut major, mut minor, mut name, mut credentials) = (gss::GSS_S_COMPLETE, 0, null_mut(), null_mut());
    if let Some(principal) = principal {
        let mut text = gss::gss_buffer_desc { length: principal.len(), value: principal.as_ptr().cast_mut().cast() };
        // SAFETY: the buffer describes a live string, which is only read. A null type asks for the default syntax.
        major = unsafe { gss::gss_import_name(&mut minor, &mut text, null_mut(), &mut name) };
    }
    if major == gss::GSS_S_COMPLETE {
        // SAFETY: the name is null or was just imported, the store's strings outlive the call, and the other null
        // pointers are arguments that the interface makes optional.
        major = unsafe {
            gss::gss_acquire_cred_from(
                &mut minor,
                name,
                gss::_GSS_C_INDEFINITE,
                null_mut(),
                gss::GSS_C_INITIATE as i32,
                &store,
                &mut credentials,
                null_mut(),
                null_mut(),
            )
        };
    }
    // SAFETY: the name is null, which is allowed, or ours. The credentials have their own copy.
    unsafe { gss::gss_release_name(&mut 0, &mut name) };
    if major != gss::GSS_S_COMPLETE {
        return Err(Error { major: MajorFlags::from_bits_retain(major), minor });
    }
    // SAFETY: the handle is new, and has no other owner.
    Ok(unsafe { Cred::from_c(credentials) })
}
