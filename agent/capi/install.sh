#!/bin/sh
# Installs the header, both libraries and the files for pkg-config and CMake, none of which names its location.
set -eu

if [ $# -lt 1 ] || [ $# -gt 2 ] || [ -z "$1" ]; then
    echo "usage: $0 PREFIX [DIRECTORY_OF_THE_BUILT_LIBRARIES]" >&2
    exit 2
fi
here=$(dirname -- "$0")
prefix=$1
built=${2:-${CARGO_TARGET_DIR:-$here/../../target}/release}

if [ ! -f "$built/libjitproof_agent_c.a" ]; then
    echo "$0: no libraries in $built; run: cargo build --release -p jitproof-agent-c" >&2
    exit 1
fi
install -d -- "$prefix/include" "$prefix/lib/pkgconfig" "$prefix/lib/cmake/jitproof"
install -m 644 -- "$here/include/jitproof.h" "$prefix/include"
install -m 644 -- "$here/jitproof.pc" "$prefix/lib/pkgconfig"
install -m 644 -- "$built/libjitproof_agent_c.a" "$prefix/lib"
soname=libjitproof_agent_c.so.$(sed -n 's/^#define JITPROOF_ABI_VERSION //p' "$here/include/jitproof.h")
install -m 755 -- "$built/libjitproof_agent_c.so" "$prefix/lib/$soname"
ln -sf -- "$soname" "$prefix/lib/libjitproof_agent_c.so"
version=$(sed -n 's/^Version: //p' "$here/jitproof.pc")
for file in jitproof-config.cmake jitproof-config-version.cmake; do
    sed -e "s/@SONAME@/$soname/" -e "s/@VERSION@/$version/" -- "$here/$file" >"$prefix/lib/cmake/jitproof/$file"
    chmod 644 -- "$prefix/lib/cmake/jitproof/$file"
done
