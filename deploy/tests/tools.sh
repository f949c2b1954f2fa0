# shellcheck shell=bash
# Shared by the checks under deploy/: pinned tools in a cache, and the test runner.

deploy=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${FIRESTEEL_CI_CACHE:-$HOME/.cache/firesteel-ci}/deploy
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export FIRESTEEL_BIN=${FIRESTEEL_BIN:-$deploy/../target/debug/firesteel}
export PYTHONDONTWRITEBYTECODE=1
# No check may reach the developer's own cluster. .ci/with-stack sets its own.
export KUBECONFIG=/dev/null
export HELM_CACHE_HOME=$scratch/helm HELM_CONFIG_HOME=$scratch/helm KUBECACHEDIR=$scratch/kube

# provide INSTALLER PIN...: runs `INSTALLER FOLDER PIN...` unless the cache has its result, and puts
# FOLDER/bin on PATH. The folder is left in $provided.
provide() {
  provided=$cache/$1-$(echo "$*" | cksum | cut -d' ' -f1)
  mkdir -p "$cache"
  (
    flock 9
    for attempt in 1 2 3; do
      [ -f "$provided/complete" ] && break
      rm -rf "$provided"
      if "$1" "$provided" "${@:2}"; then touch "$provided/complete"; else sleep "$attempt"; fi
    done
    [ -f "$provided/complete" ]
  ) 9>"$provided.lock"
  PATH=$provided/bin:$PATH
}

# An installer runs as a condition, where `set -e` does not hold, so each chains its steps.
conda_packages() {
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

python_packages() {
  python3 -m venv "$1" && "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# prefer_clients_of SERVER CLIENT...: an older pg_dump, earlier on PATH, would refuse the server.
prefer_clients_of() {
  local server client
  server=$(realpath "$(command -v "$1" || echo "$1")")
  for client in "${@:2}"; do
    if [ -x "${server%/*}/$client" ]; then ln -s "${server%/*}/$client" "$scratch/bin"; fi
  done
}

mkdir "$scratch/bin"
PATH=$scratch/bin:$PATH
prefer_clients_of postgres psql pg_dump pg_restore
prefer_clients_of kube-apiserver kubectl

mapfile -t requirements <"$deploy/tests/requirements.txt"
provide python_packages "${requirements[@]}"
provide conda_packages shellcheck=0.11.0

(cd "$deploy/.." && shellcheck deploy/*/check deploy/tests/tools.sh)
ruff check --quiet --no-cache "$deploy/tests"
ruff format --quiet --no-cache --diff "$deploy/tests"

cd "$deploy/tests" || exit
export PYTEST_ADDOPTS="--quiet --basetemp=$scratch/tests ${PYTEST_ADDOPTS:-}"
