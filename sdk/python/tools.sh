# shellcheck shell=bash
# Shared by generate, check and check-airflow: a pinned uv, a scratch folder, and environments.

sdk=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$sdk/../.." && pwd)
cache=${FIRESTEEL_CI_CACHE:-$HOME/.cache/firesteel-ci}/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv_version=0.13.15
if [ ! -x "$cache/uv-$uv_version/bin/uv" ]; then
  python3 -m pip install --quiet --root-user-action ignore \
    --target "$cache/uv-$uv_version" "uv==$uv_version"
fi
PATH=$cache/uv-$uv_version/bin:$PATH
export UV_CACHE_DIR=$cache/uv UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=${UV_LINK_MODE:-hardlink}
# Pins every dependency's dependencies too.
export UV_EXCLUDE_NEWER=2026-12-25T00:00:00Z
export UV_PYTHON=${UV_PYTHON:-python3}

# new_env NAME REQUIREMENT...: installs into an empty environment, $scratch/NAME.
new_env() {
  local env=$scratch/$1
  shift
  uv venv --quiet "$env"
  uv pip install --quiet --python "$env" "$@"
}

# Builds the source distribution and, from it, the wheel, whose path goes in $wheel.
build_wheel() {
  uv build --quiet --out-dir "$scratch/dist" --build-constraints <(echo hatchling==1.33.0) "$sdk"
  wheel=$(echo "$scratch"/dist/*.whl)
}

# run_tests ENV PYTEST_ARGUMENT...: tests the installed package beside the local stack.
run_tests() {
  local env=$scratch/$1
  shift
  # Without cached bytecode, every Airflow command would compile Airflow again.
  PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$scratch/bytecode "$root/.ci/with-stack" \
    "$env/bin/pytest" --basetemp "$env-tests" "$@"
}
