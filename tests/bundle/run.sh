#!/usr/bin/env bash
# Usage: run.sh [STAGE...]
# Runs these stages on the GPU, by default all of them, in about 50 minutes:
#   demo tests examples load calls python waits lengths kinds stalls spans graphs measure clock memory soak race static versus
#   kernels kernelcost kernelsoak log fault pages
# Prints a line for each, and its measurements as Go benchmark lines. The logs are kept in
# ./results, or in $RESULTS, where benchmarks.txt has the measurements of every log there.
# This sets the library beside C and Python:
#   benchstat -col /by -ignore /gomaxprocs results/benchmarks.txt
# $SOAK is each soak's length. $KERNEL_FLAGS has more flags for the stages kernels, kernelcost and
# kernelsoak, such as -rows=torch or -period=30s: see libraries.test -help. It exits 1 if a stage fails.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
results=${RESULTS:-results}
client=$here/client.so
export CUEVENT_REQUIRE_GPU=1

all=(demo tests examples load calls python waits lengths kinds stalls spans graphs measure clock memory soak race static versus
  kernels kernelcost kernelsoak log fault pages)
(($#)) || set -- "${all[@]}"
for stage; do
  if [[ " ${all[*]} " != *" $stage "* ]]; then
    sed -n '2,/^[^#]/s/^# //p' "$0" >&2
    exit 2
  fi
done

# check PROGRAM FLAG... runs a test binary.
check() { "$here/$1.test" -test.v -test.timeout=2m "${@:2}"; }

# bench NAMES TIME FLAG... runs benchmarks in a new process.
bench() {
  timeout 5m "$here/bench.test" -test.run='^$' -test.benchmem -test.bench="^Benchmark($1)\$" -test.benchtime="$2" "${@:3}"
}

# optional PROGRAM ARGUMENT... runs a part that the bundle may have been built without.
optional() {
  if [[ -x $here/$1 ]]; then
    timeout 5m "$here/$1" "${@:2}"
  else
    echo "result: skipped $1, which is not in this bundle"
  fi
}

baseline() { optional baseline "$1" "$here/kernels.ptx"; }

# libraries FLAG... runs the tests or the benchmarks of gpukernels, which have time limits of their own.
libraries() {
  # shellcheck disable=SC2086 # a list of words
  "$here/libraries.test" -test.v -client="$client" "$@" ${KERNEL_FLAGS:-}
}

# trace_libraries FLAG... runs the example and the tests of gpukernels. One that fails does not stop the other.
trace_libraries() {
  local status=0
  timeout 2m "$here/cublas" || status=1
  libraries -test.timeout=10m "$@" || status=1
  return $status
}

# make_copies [PROGRAM...] puts the static form of each program that as_static needs in $copies.
make_copies() {
  copies=$(mktemp -d)
  trap 'rm -r "$copies"' EXIT
  (($#)) || set -- cuevent {conformance,stress,bench}.test
  for program; do
    "$here/cuevent" static -o "$copies" "$here/$program"
  done
}

# as_static FUNCTION ARGUMENT... runs one of the functions here on those copies.
as_static() { here=$copies results=$copies "$@"; }

# bench_as default|static NAMES TIME runs benchmarks in that form, and adds it to their names.
bench_as() {
  if [[ $1 == static ]]; then as_static bench "${@:2}"; else bench "${@:2}"; fi | sed -E "s|^Benchmark[A-Za-z]+|&/form=$1|"
}

# hang_and_kill FOLDER kills the demo in the middle of its hang, once it has written its page there.
hang_and_kill() {
  "$here/cuevent" demo -backend cuda -stage hang -out "$1" &
  until [[ -s $1/timeline.html ]]; do
    kill -0 $! # which ends the stage if the demo has failed
    sleep 0.02
  done
  sleep 0.3
  kill -KILL $!
  ! wait $!
}

run_stage() {
  case $1 in
  demo)
    "$here/cuevent" doctor
    "$here/cuevent" demo -backend cuda -out "$results/demo"
    "$here/cuevent" demo -backend cuda -stage hang
    ;;
  tests)
    check conformance -test.skip='Fault|Reset'
    check interop -test.skip=Reset
    optional cgo
    ;;
  examples)
    timeout 1m "$here/server" -requests 2000
    "$here/kernelbench.test" -test.timeout=1m -test.bench=. -test.benchtime=200ms
    ;;
  load)
    for _ in {1..7}; do
      optional baseline load
      bench Load 1x
    done
    ;;
  calls)
    for _ in 1 2 3; do
      baseline calls
      bench 'Query|Elapsed|Record.*|Acquire.*|Fence.*|RoundTrip.*|Span|SpanNil|SpanInGraphs|SpanOnStall|SpanBreadcrumbs|Next' 500ms
    done
    if [[ -e $here/turns.so ]]; then
      for _ in {1..5}; do
        bench 'Against.*' 200x -turns="$here/turns.so"
        bench SpansAgainstC 10x -turns="$here/turns.so"
      done
    else
      echo "result: skipped the calls that take turns with C, since turns.so is not in this bundle"
    fi
    ;;
  python)
    if command -v python3 >/dev/null; then
      for only in '' 'pytorch cupy' 'pytorch cupy'; do
        # shellcheck disable=SC2086 # a list of words
        timeout 5m python3 "$here/rivals.py" "$here/kernels.ptx" $only
      done
    else
      echo "result: skipped, since there is no python3"
    fi
    ;;
  waits)
    for _ in 1 2 3; do
      baseline waits
      bench 'Wait2ms.*|Cancel' 500x
    done
    # Once in each process, or the smaller crowd would find its memory mapped already.
    for _ in {1..5}; do
      bench Waiters10k 1x
      bench Waiters100k 1x
    done
    bench Wait1s 6x
    bench Crowd 3x
    ;;
  lengths)
    for _ in 1 2 3; do
      bench Lengths 1x
      bench 'EventLengths|TwoStreams|SixteenStreams|Alternating|Bystanders' 1x -row=1s
      bench BellsOff 1x -row=1s
      bench Saturated 20x
    done
    ;;
  kinds)
    for length in 5ms 20ms 100ms; do # a process for each, so that no event inherits another length's history
      bench Kinds 1x -row=1200ms -test.bench="^BenchmarkKinds\$/^$length\$/./^(1|8|16)\$"
    done
    ;;
  stalls)
    for cause in Full Default Free FreeHost Module Cublas OneProc; do
      bench "Deadline$cause" 30x
    done
    for _ in 1 2 3; do
      bench DeadlineCrowd 1x
      bench DeadlineCrowdBare 1x
    done
    ;;
  spans)
    for _ in 1 2 3; do
      baseline kernels
      bench 'Kernels.*' 5000x
      bench Measure 1x
      baseline requests
      bench Request 15x
    done
    bench Streams 5x
    for _ in 1 2 3; do
      bench 'SpanCost|Server' 1x -row=1s
    done
    ;;
  graphs)
    bench Replays 1x
    for _ in 1 2 3; do
      bench 'Boundary.*' 15x
      bench 'GraphLaunch|GraphKernel' 100x
      [[ ! -e $here/turns.so ]] || bench 'Recapture|UpdateAgainstC' 100x -turns="$here/turns.so"
    done
    bench Stall 15x
    ;;
  measure)
    for _ in 1 2 3; do
      bench 'Exact.*' 1x
    done
    bench CompareSame 40x
    bench CompareApart 5x
    bench PowerCap 1x
    ;;
  clock) bench 'Clock|GraphClock' 60s ;;
  memory)
    bench Spans1M 1x
    bench Spans10M 1x
    bench 'Dropped.*' 1x
    bench Races 5x
    bench 'ManyGraphs|IdleSpans' 3x
    ;;
  soak) check stress -test.run=Soak/direct -test.timeout=0 -soak="${SOAK:-5m}" ;;
  race) optional race.test -test.v -test.run=Soak/gpu -test.timeout=1m -soak=20s ;;
  static)
    make_copies
    echo "result: cuevent grew by $(($(stat -c %s "$copies/cuevent") - $(stat -c %s "$here/cuevent"))) bytes"
    as_static run_stage demo
    as_static check conformance -test.skip='Fault|Reset'
    SOAK=15s as_static run_stage soak
    ;;
  versus)
    make_copies
    bench Start 500x -program="$here/cuevent version"
    # A call's time differs twofold between processes, so it takes many to see 5%.
    for round in {1..46}; do
      for form in default static static default; do
        ((round > 5)) || bench_as $form Load 1x
        bench_as $form 'Query|Elapsed|Record.*Timing|Acquire|Fence|RoundTrip|Span' 20ms
      done
    done
    ;;
  kernels)
    make_copies cublas libraries.test
    trace_libraries -starts=1000 || failure=1
    echo "result: and from static files:"
    as_static trace_libraries -starts=100 || failure=1
    return "${failure:-0}"
    ;;
  kernelcost) libraries -test.run='^$' -test.bench='^BenchmarkTracing$' -test.benchtime=1x -period=3s ;;
  kernelsoak) libraries -test.run='^$' -test.bench='^BenchmarkSoak$' -test.benchtime=1x -soak="${SOAK:-5m}" ;;
  log)
    "$here/gpulog.test" -test.timeout=5m -test.run='^$' -test.bench='Write|Read|Hang' -test.benchtime=7x
    bench Log 14x
    check gpulog -test.run=Killed/gpu
    ;;
  fault)
    check interop -test.run=Reset
    check conformance -test.run='Fault|Reset' -test.timeout=5m
    "$here/cuevent" demo -backend cuda -stage crash
    make_copies
    as_static check conformance -test.run='Fault|Reset' -test.timeout=5m
    ;;
  pages) # for the browser tests of tests/outputs: see CONTRIBUTING.md
    rm -rf "$results/pages"
    timeout 1m "$here/server" -requests 2000 -kernels -out "$results/pages/server" -log "$results/pages/server"
    "$here/cuevent" demo -backend cuda -out "$results/pages/slow"
    hang_and_kill "$results/pages/hang"
    "$here/cuevent" demo -backend cuda -stage crash -out "$results/pages/fault"
    ;;
  esac
}

# measurements LOG... prints the benchmark lines. It leaves out Go's "pkg:" and the like,
# by which benchstat would part the library's figures from those of C and Python.
measurements() { grep -h -E '^Benchmark[^[:space:]]+[[:space:]]+[0-9]+[[:space:]]' "$@"; }

for packed in "$here"/*.gz; do
  [[ ! -e $packed ]] || gunzip --force "$packed" || exit
done

mkdir -p "$results" || exit
failed=()
for stage; do
  log=$results/$stage.log start=$SECONDS verdict=ok
  # Not the condition of an if, where set -e would have no effect.
  (
    set -e
    run_stage "$stage"
  ) >"$log" 2>&1
  status=$?
  ((status == 0)) || verdict="FAILED, see $log" failed+=("$stage")
  printf '%-9s%4ds  %s\n' "$stage" $((SECONDS - start)) "$verdict"
  sed -n 's/.*result: /               /p; s/^ *--- SKIP:/               skipped/p' "$log"
  measurements "$log"
done
measurements "$results"/*.log >"$results/benchmarks.txt"
if ((${#failed[@]})); then
  echo "FAILED: ${failed[*]}"
  exit 1
fi
