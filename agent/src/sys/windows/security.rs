//! Who may open our files, and who owns one.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::{io, slice};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES,
    TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TokenOwner, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::process::{check, wide};
use crate::sys::types::FileState;

/// What Windows has allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null or came from `LocalAlloc`, and nothing else frees it.
        unsafe { LocalFree(self.0) };
    }
}

/// Gives `create` attributes that inherit nothing, and admit this user, the system and the
/// administrators: a profiler often runs as one of those.
pub(super) fn with_private_attributes<R>(
    create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<R>,
) -> io::Result<R> {
    let trustees = [&own_sid(TokenUser)?, "SY", "BA"].map(|it| format!("(A;OICI;FA;;;{it})"));
    let text = wide(Path::new(&format!("D:P{}", trustees.concat())))?;
    let mut descriptor = Local(null_mut());
    // SAFETY: the text ends with a NUL, and the size is optional.
    check(unsafe {
        let convert = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        convert(text.as_ptr(), SDDL_REVISION_1, &raw mut descriptor.0, null_mut())
    })?;
    create(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    })
}

/// The files of an elevated process belong to the administrators, not to its user.
pub(crate) fn is_ours(path: &Path, _: &FileState) -> bool {
    let is_own = |sid: String| {
        [TokenUser, TokenOwner].into_iter().any(|class| own_sid(class).is_ok_and(|it| it == sid))
    };
    owner_of(path).is_ok_and(is_own)
}

fn owner_of(path: &Path) -> io::Result<String> {
    let (name, mut owner, mut descriptor) = (wide(path)?, null_mut(), Local(null_mut()));
    // SAFETY: the name ends with a NUL. The owner points into the descriptor, which outlives it.
    unsafe {
        let error = GetNamedSecurityInfoW(
            name.as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &raw mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &raw mut descriptor.0,
        );
        if error == 0 { sid_text(owner) } else { Err(io::Error::from_raw_os_error(error as i32)) }
    }
}

/// `class` is `TokenUser` or `TokenOwner`, both of which start with a pointer to the SID.
fn own_sid(class: TOKEN_INFORMATION_CLASS) -> io::Result<String> {
    // A SID has at most 68 bytes.
    let (mut token, mut answer, mut used_bytes) = (null_mut(), [PSID::default(); 16], 0);
    let room_bytes = size_of_val(&answer) as u32;
    // SAFETY: the handle is new, the answer has this much room, and the SID lies in it.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token))?;
        let (token, room) = (OwnedHandle::from_raw_handle(token), answer.as_mut_ptr());
        check(GetTokenInformation(
            token.as_raw_handle(),
            class,
            room.cast(),
            room_bytes,
            &mut used_bytes,
        ))?;
        sid_text(room.read())
    }
}

/// # Safety
///
/// `sid` is null or valid.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    if sid.is_null() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut text = null_mut();
    // SAFETY: on success the text ends with a NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &raw mut text))?;
        let _owned = Local(text.cast());
        let length = (0..).take_while(|&index| text.add(index).read() != 0).count();
        Ok(String::from_utf16_lossy(slice::from_raw_parts(text, length)))
    }
}
