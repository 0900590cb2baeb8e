# shellcheck shell=bash
# What the scripts that run Python share.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/iorec
export PYTHONPYCACHEPREFIX=$cache/pycache

# use_environment NAME: puts a virtual environment with requirements/NAME.txt first on the PATH.
use_environment() {
  local pins=$root/tests/notebooks/requirements/$1.txt venv=$cache/python-$1
  if ! cmp --silent "$pins" "$venv/installed.txt" || [[ ! -x $venv/bin/python ]]; then
    "$root/scripts/install-packages" python3 python3-venv
    echo "installing the Python packages of $1.txt" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$pins"
    cp "$pins" "$venv/installed.txt"
  fi
  PATH=$venv/bin:$PATH
}
