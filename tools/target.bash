# What the scripts that serve either machine share. ARCH names the machine, by default this one.
# shellcheck disable=SC2034  # the variables are for those scripts

case ${ARCH:-$(uname -m)} in
x86_64 | amd64) ARCH=x86_64 debian_arch=amd64 ;;
aarch64 | arm64) ARCH=aarch64 debian_arch=arm64 ;;
*)
    echo "${0##*/}: ARCH is x86_64 or aarch64, not ${ARCH:-$(uname -m)}" >&2
    exit 2
    ;;
esac
export ARCH
cache=${XDG_CACHE_HOME:-$HOME/.cache}/uprobe-count

is_foreign() {
    [[ $ARCH != "$(uname -m)" ]]
}

# Where that machine's files are: nothing for this one's. The arguments are fetch-sysroot's.
system_root() {
    ! is_foreign || "$(dirname "${BASH_SOURCE[0]}")/fetch-sysroot" "$@"
}

# describe_packages FORMAT PACKAGE..., of those that the build for ARCH uses.
describe_packages() {
    local database=/var/lib/dpkg
    ! is_foreign || database=$(system_root build)/.apt
    dpkg-query --admindir="$database" --show --showformat="$1" "${@:2}"
}

usage() {
    sed -n '2,/^set/s/^# \?//p' "$0" >&2
    exit 2
}

# "MIRROR SUITE COMPONENT" for each part of the distribution that this machine installs from.
# shellcheck disable=SC2120  # the arguments narrow the choice, as "Label: Debian" does
own_sources() {
    local origin
    for origin in Debian Ubuntu; do
        # shellcheck disable=SC2016
        apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' \
            'Created-By: Packages' "Origin: $origin" "$@"
    done | sort -u
}

# Gives `private apt-get` and `private apt-cache` a state of their own in the directory $1, so that
# they need no root and the machine's dpkg never learns of ARCH. $2 is deb or deb-src, and the
# input is as from own_sources.
start_private_apt() {
    local keyring
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    ! grep -qw ubuntu /etc/os-release || keyring=${keyring/debian/ubuntu}
    apt_state=$1
    mkdir -p "$apt_state"/{lists/partial,archives/partial,none}
    touch "$apt_state/status"
    sed "s|^|$2 [signed-by=$keyring] |" > "$apt_state/sources.list"
    cat > "$apt_state/apt.conf" <<SETTINGS
#clear APT::Update;
#clear DPkg;
#clear APT::Architectures;
APT::Architecture "$debian_arch";
APT::Architectures { "$debian_arch"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir::State "$apt_state";
Dir::State::status "$apt_state/status";
Dir::Cache "$apt_state";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::sourcelist "$apt_state/sources.list";
Dir::Etc::sourceparts "$apt_state/none";
SETTINGS
    private apt-get -qq update >&2 || true
}

private() {
    "$1" -c "$apt_state/apt.conf" "${@:2}"
}

need_own_sources() {
    command -v apt-get > /dev/null && [[ -n $(own_sources) ]] && return
    echo "${0##*/}: this needs Debian or Ubuntu, and its package lists: sudo apt-get update" >&2
    exit 1
}
