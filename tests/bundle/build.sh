#!/usr/bin/env bash
# Usage: tests/bundle/build.sh [FOLDER]
# Builds the tests, the benchmarks, the examples and the command into FOLDER, by
# default build/bundle. Copy that to a Linux GPU host, which needs no Go, and start
# its run.sh.
#
# With a C compiler it adds the C baselines and a soak under the race detector. If
# CUEVENT_TEST_CUDA is a folder with the CUDA runtime's include and lib, it adds the
# cgo program too.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
out=${1:-$root/build/bundle}
mkdir -p "$out"
out=$(cd "$out" && pwd)
cd "$root"

strip=(-trimpath '-ldflags=-s -w')
export CGO_ENABLED=0
go build "${strip[@]}" -o "$out/" ./cmd/cuevent ./examples/{server,cublas}
go test -c "${strip[@]}" -o "$out/" ./tests/{conformance,interop,stress,bench,libraries} ./examples/kernelbench ./profile/gpulog
cp tests/bundle/run.sh tests/bench/rivals/rivals.py internal/kernels/kernels.ptx internal/testutil/cachekernels/cache.ptx "$out/"

rm -f "$out"/{baseline,turns.so,client.so,race.test,race.test.gz,cgo}
cc=$(go env CC)
if ! command -v "$cc" >/dev/null; then
  echo "There is no C compiler, so the bundle has no baselines, race soak or cgo program." >&2
else
  export CGO_ENABLED=1
  "$cc" -O2 -Wall -Wextra -Werror -o "$out/baseline" tests/bench/rivals/baseline.c -ldl -pthread
  "$cc" -O2 -Wall -Wextra -Werror -shared -fPIC -o "$out/turns.so" tests/bench/rivals/turns.c
  "$cc" -O2 -Wall -Wextra -Werror -shared -fPIC -o "$out/client.so" tests/libraries/testdata/client.c -ldl -pthread
  go test -c -race "${strip[@]}" -o "$out/race.test" ./tests/stress
  if [[ -n ${CUEVENT_TEST_CUDA:-} ]]; then
    CGO_CFLAGS="'-I$CUEVENT_TEST_CUDA/include'" CGO_LDFLAGS="'-L$CUEVENT_TEST_CUDA/lib' -Wl,-rpath,/usr/local/cuda/lib64" \
      go build -tags cudart "${strip[@]}" -o "$out/" ./tests/interop/cgo
  fi
fi

# These are most of the bundle's size, and are seldom run by hand. run.sh unpacks them.
for program in server cublas {interop,stress,libraries,kernelbench,gpulog,race}.test; do
  [[ ! -e $out/$program ]] || gzip --force "$out/$program"
done
echo "Built $out, $(du -sm "$out" | cut -f1) MiB"
