# shellcheck shell=bash
# Shared by the scripts beside it. Source it, then call say, die, have and need.

set -euo pipefail

# shellcheck disable=SC2034 # for the scripts that source this file
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/clflow

# Debian puts nats-server, ldconfig and ip outside an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
	say "$@"
	exit 1
}

# usage prints the comment at the top of the running script, and exits.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
	exit 2
}

# have COMMAND reports whether the command is installed.
have() { command -v "$1" >/dev/null; }

# need PACKAGE... installs those of the Debian packages that are missing. On other systems it names
# them, and exits.
need() {
	local package missing=()
	for package; do
		provided "$package" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	have apt-get || die "please install ${missing[*]} (Debian's names: use your system's equivalents), then try again"
	local as_root=(env)
	if ((EUID != 0)); then
		have sudo || die "please have root run 'apt-get install ${missing[*]}', then try again"
		as_root=(sudo env)
	fi
	say "installing ${missing[*]} with ${as_root[*]/env/apt-get}"
	local apt=("${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	# One unreachable source fails the update, but need not fail the installation.
	"${apt[@]}" update >&2 || true
	"${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null ||
		die "could not install ${missing[*]}"

	# The package enables a service, but the tests start servers of their own.
	if [[ " ${missing[*]} " == *" nats-server "* ]]; then
		"${as_root[@]}" DPKG_MAINTSCRIPT_PACKAGE=nats-server deb-systemd-helper disable nats-server.service
		[[ ! -d /run/systemd/system ]] || "${as_root[@]}" systemctl stop nats-server.service
	fi
}

# provided PACKAGE reports whether what the Debian package provides is here, from whatever source.
provided() {
	case $1 in
	ffmpeg | kcat | nats-server | shellcheck) have "$1" ;;
	qemu-user) have qemu-aarch64 ;;
	gcc) have gcc || have clang ;;
	iproute2) have ip && have ss ;;
	util-linux) have unshare && have setpriv ;;
	libc6-dev) ! have dpkg-query || installed "$1" ;;
	libclblast1) have_library clblast ;;
	ocl-icd-libopencl1) have_library OpenCL ;;
	pocl-opencl-icd) [[ -e /etc/OpenCL/vendors/pocl.icd ]] ;;
	mesa-opencl-icd) [[ -e /etc/OpenCL/vendors/rusticl.icd ]] ;;
	*) installed "$1" ;;
	esac
}

installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

have_library() {
	[[ $(ldconfig -p 2>/dev/null) == *"lib$1.so"* || -e /opt/homebrew/lib/lib$1.dylib || -e /usr/local/lib/lib$1.dylib ]]
}
