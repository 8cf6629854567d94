//! The pages and pictures, in headless Chromium.
//!
//! Without `chromium` on `PATH` these are ignored with the reason; but they fail if a glob in
//! `JITPROOF_REQUIRE_TOOLS` matches `chromium`. Set `JITPROOF_CHROMIUM_NO_SANDBOX` where Chromium
//! has no usable sandbox.

#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod in_chromium;
#[cfg(unix)]
mod navigation;
#[cfg(unix)]
mod views;

fn main() -> std::process::ExitCode {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut suite = jitproof_testkit::Suite::default();
    #[cfg(unix)]
    {
        in_chromium::add_to(&mut suite);
        navigation::add_to(&mut suite);
        views::add_to(&mut suite);
    }
    suite.run()
}
