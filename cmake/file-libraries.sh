#!/usr/bin/env bash
# Usage: file-libraries.sh PREFIX CMAKE_OPTION...
#
# Builds static zlib, libpng, libjpeg-turbo, libwebp and libzip in PREFIX, unless this very script has done so
# before. They come from Debian's source packages, so they decode as those of a plain build do. It asks the
# mirrors that apt already uses, needs no root, and leaves apt's own lists and settings alone.
set -euo pipefail

(($# > 1)) || { echo "Usage: $0 PREFIX CMAKE_OPTION..." >&2; exit 2; }
script=$(realpath "${BASH_SOURCE[0]}")
prefix=$(realpath -m "$1")
readonly script prefix stamp=$prefix/built-by.sh options=("${@:2}")

mkdir -p "$prefix"
exec 9>"$prefix/lock" # Checkouts share the prefix.
flock 9
cmp -s "$script" "$stamp" && exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; return 1; }; }

# Of two suites with one version, apt takes the first. That is the release itself, which more mirrors have.
mkdir -p lists/partial parts
# shellcheck disable=SC2016 # The fields are apt's.
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' \
  'Origin: Debian' 'Component: main' | LC_ALL=C sort -u -k3,3 >sources.list
[[ -s sources.list ]] || { echo "apt knows no Debian mirror; run apt-get update on Debian" >&2; exit 1; }
readonly settings=(-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/parts"
  -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
quietly apt-get "${settings[@]}" update

# Takes the newest version that the mirrors have.
fetch() {
  local version
  for version in $(apt-cache "${settings[@]}" showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -urV); do
    apt-get "${settings[@]}" source --only-source "$1=$version" >"$work/log" 2>&1 && return
    echo "warning: the mirrors lack $1 $version, so its fixes are missing; trying an older one" >&2
  done
  cat "$work/log" >&2
  return 1
}

# build SOURCE_PACKAGE CMAKE_OPTION...
build() {
  echo "Building $1 in $prefix"
  fetch "$1"
  local source=("$1"-*/)
  # zlib's own CMake file needs files that Debian removes.
  [[ $1 != zlib ]] || printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(z C)' 'file(GLOB sources *.c)' \
    'add_compile_definitions(HAVE_UNISTD_H)' 'add_library(z STATIC ${sources})' 'install(TARGETS z)' \
    'install(FILES zlib.h zconf.h TYPE INCLUDE)' >"${source[0]}/CMakeLists.txt"
  quietly cmake -G Ninja -S "${source[0]}" -B "build-$1" "${options[@]}" --install-prefix "$prefix" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_INSTALL_LIBDIR="$prefix/lib" \
    -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DZLIB_INCLUDE_DIR="$prefix/include" \
    -DZLIB_LIBRARY="$prefix/lib/libz.a" "${@:2}"
  quietly cmake --build "build-$1" --target install
  install -D -m 644 "${source[0]}/debian/copyright" "$prefix/licences/$1.txt"
}

build zlib
build libpng1.6 -DPNG_{SHARED,TESTS,EXECUTABLES}=OFF
build libjpeg-turbo -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF
build libwebp -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,LIBWEBPMUX,WEBPMUX,EXTRAS}=OFF
build libzip -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF \
  -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}=OFF
cp "$script" "$stamp"
