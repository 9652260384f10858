# Sourced by ./dev. Installs what the build needs and puts it on PATH: from environment.yml where
# there is a conda client, otherwise from Debian or Ubuntu. FLYBALL_TOOLCHAIN=system forces the latter.

HOST_PYTHON=$(command -v python3 || true)
# What takes long to make is kept outside the checkout, where a fresh clone finds it too.
export FLYBALL_CACHE=${FLYBALL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/flyball}
mkdir -p "$FLYBALL_CACHE"

apt_install() {
  local missing=() package sudo=
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=sudo
  echo "Installing ${missing[*]}" >&2
  $sudo apt-get update -qq &&
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda-forge has no Chromium. Without one, the tests of HTML pages say that they were skipped.
need_browser() {
  if ! command -v chromedriver >/dev/null && ((EUID == 0)) && grep -qs '^ID=debian' /etc/os-release; then
    apt_install chromium chromium-driver fonts-dejavu-core
  fi
}

# conda_environment FILE prints the folder of the environment that FILE describes, having made it if need be.
# The folder is named by FILE's content, so all checkouts share it, and none changes it under another.
conda_environment() (
  prefix=$FLYBALL_CACHE/env-$(sed 's/ *#.*//; /^$/d' "$1" | sha256sum | cut -c-12)
  exec 9>"$prefix.lock"
  flock 9
  if [[ ! -e $prefix/.complete ]]; then
    echo "Creating the environment of $1 in $prefix with $client" >&2
    rm -rf "$prefix"
    create=(env create)
    [[ $client != micromamba ]] || create=(create)
    "$client" "${create[@]}" -y -q -p "$prefix" -f "$1" >&2 || exit
    touch "$prefix/.complete"
  fi
  echo "$prefix"
)

use_conda() {
  local prefix
  prefix=$(conda_environment environment.yml)
  # .env is a short way there, for people and editors.
  [[ -d .env && ! -L .env ]] || ln -sfn "$prefix" .env
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix CXX=$prefix/bin/x86_64-conda-linux-gnu-g++
  export CC=$prefix/bin/x86_64-conda-linux-gnu-gcc
  export LDFLAGS="-Wl,-rpath,$prefix/lib -Wl,--enable-new-dtags -Wl,-rpath-link,$prefix/lib"
  export FLYBALL_TOOLCHAIN=conda PYTHON=$prefix/bin/python
  # Root's test servers run as another user, who cannot enter root's home.
  local servers=$FLYBALL_CACHE file
  ((EUID != 0)) || servers=/var/cache/flyball
  FLYBALL_PG_CONFIG=
  for file in postgres/environment-*.yml; do
    prefix=$(umask 022 && mkdir -p "$servers" && FLYBALL_CACHE=$servers conda_environment "$file")
    FLYBALL_PG_CONFIG+=${FLYBALL_PG_CONFIG:+;}$prefix/bin/pg_config
  done
}

use_system() {
  if ! command -v apt-get >/dev/null; then
    echo "./dev: found neither micromamba, mamba, conda nor apt-get. Install one of them and run this again." >&2
    exit 1
  fi
  apt_install g++ cmake ninja-build git dpkg-dev file libcli11-dev libfmt-dev nlohmann-json3-dev libsimdjson-dev libsqlite3-dev \
    libtomlplusplus-dev libdw-dev libzstd-dev zlib1g-dev libncurses-dev libgtest-dev libgmock-dev python3 python3-pytest tmux
  echo "Using the system's packages. That leaves out the checks against NVIDIA's headers, ./dev lint and ./dev fuzz;" \
    "put micromamba on PATH to get them." >&2
  export FLYBALL_TOOLCHAIN=system PYTHON=/usr/bin/python3
}

client=
if [[ ${FLYBALL_TOOLCHAIN:-} != system ]]; then
  for candidate in conda mamba micromamba; do
    if command -v $candidate >/dev/null; then client=$candidate; fi
  done
fi
if [[ -n $client ]]; then use_conda; else use_system; fi
