#!/usr/bin/env bash
# Makes what a wheel is built against: glibc 2.28 from conda-forge, and Debian 12's static libraries with their
# security fixes. It installs nothing on the host. `./dev wheel` runs it.
# usage: make_sysroot.sh FOLDER x86_64|aarch64 PYTHON, where PYTHON has py-rattler
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
folder=$1 machine=$2 python=$3
triple=$machine-linux-gnu
case $machine in
  x86_64) debian_machine=amd64 conda_machine=64 ;;
  aarch64) debian_machine=arm64 conda_machine=aarch64 ;;
esac
release=bookworm
archives=(libssl-dev libsqlite3-dev libzstd-dev liblz4-dev libyaml-dev libpcre2-dev)
sources=(curl jansson)

rm -rf "$folder"
mkdir -p "$folder/fetched"
cd "$folder/fetched"
"$python" "$here/conda_install.py" conda "$machine" "sysroot_linux-$conda_machine=2.28"
sysroot=$folder/root
mv "conda/$machine-conda-linux-gnu/sysroot" "$sysroot"

# mmdebstrap knows where Debian's archives are. It installs no package here: it only lends its apt to the last hook.
mmdebstrap --variant=extract --mode="$([ "$(id -u)" = 0 ] && echo root || echo chrootless)" --arch="$debian_machine" \
  --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
  --setup-hook='sed -i "p;s/^deb /deb-src /" "$1/etc/apt/sources.list"' \
  --extract-hook="export APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG
    apt-get download ${archives[*]} libcmocka-dev libcmocka0 && apt-get source ${sources[*]}" "$release" /dev/null
for package in *.deb; do dpkg-deb --fsys-tarfile "$package" | tar -xC "$sysroot" --keep-directory-symlink; done
libraries=$sysroot/usr/lib/$triple
find "$libraries" -xtype l -delete # the links to shared libraries, so that the linker takes the archives

# build SOURCE CMAKE_OPTION...
build() {
  cmake -S "$1"-*/ -B "$1" -G Ninja --toolchain "$here/../cmake/Manylinux.cmake" -DLOADLINE_SYSROOT="$sysroot" \
    -DLOADLINE_MACHINE="$machine" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DCMAKE_INSTALL_PREFIX=/usr "${@:2}"
  DESTDIR=$sysroot cmake --build "$1" --target install
}
# Debian's libjansson.a cannot go into a shared library.
build jansson -DCMAKE_C_FLAGS_RELEASE=-O2 -DCMAKE_BUILD_TYPE=Release -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF \
  -DJANSSON_WITHOUT_TESTS=ON
# Its libcurl.a needs Kerberos, LDAP and more. This one speaks HTTP and HTTPS, and has no path of certificates built in.
build curl -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_LIBDIR="lib/$triple" -DBUILD_{SHARED_LIBS,CURL_EXE,TESTING}=OFF \
  -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DCURL_CA_{BUNDLE,PATH}=none -DCURL_USE_{LIBSSH2,LIBPSL}=OFF -DUSE_LIBIDN2=OFF \
  -DCURL_ZLIB=OFF -DPICKY_COMPILER=OFF -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS}=ON

# The wheel carries this folder.
licenses=$sysroot/licenses
mkdir "$licenses"
cp /usr/share/common-licenses/Apache-2.0 "$licenses" # OpenSSL's, which its notice only names
for package in "${archives[@]}"; do
  cp "$sysroot/usr/share/doc/$package/copyright" "$licenses/${package%-dev}.txt"
  dpkg-deb --show "$package"_*.deb >>"$licenses/debian-versions.txt"
done
for name in "${sources[@]}"; do
  cp "$name"-*/debian/copyright "$licenses/lib$name.txt"
  printf '%s\t%s\n' "$name" "$(dpkg-parsechangelog -S Version -l "$name"-*/debian/changelog)" >>"$licenses/debian-versions.txt"
done
rm -r "$folder/fetched"
