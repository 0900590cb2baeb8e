# shellcheck shell=bash disable=SC2154,SC2034
# Starts programs under names of their own, and waits without the cost of starting one.

programs=/dev/shm/programs
mkdir -p "$scratch/bin" $programs
mkfifo "$scratch/never" "$scratch"/{load,plant}.gate
exec {never}<>"$scratch/never"

# pause SECONDS
pause() { read -r -t "$1" -u "$never" || true; }

# These two take the place of lib.sh's, which start a program for each try.
await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && return 1; }
    pause 0.1
  done
}
has_started() { [[ -s $scratch/$recording.log && $'\n'$(<"$scratch/$recording.log") == *$'\nrecording'* ]] || ! kill -0 "$recorder"; }

# by_severity MILD MIDDLING SEVERE: sets $amount.
by_severity() { amount=${!severity}; }

# provide NAME PROGRAM: a hard link, so that nothing tells of another name, and the emulator translates it once.
provide() {
  [[ -f $programs/$2 ]] || cp "$(type -P "$2")" "$programs"
  ln -f "$programs/$2" "$scratch/bin/$1"
}
PATH=$scratch/bin:$PATH

# launch UNIT COMMAND...: in the background, in that unit if the draw has units. Sets $job.
launch() {
  local unit=/sys/fs/cgroup/$1.service
  ! $has_units || [[ -d $unit ]] || mkdir "$unit"
  (
    ! $has_units || echo "$BASHPID" >"$unit/cgroup.procs"
    exec "${@:2}"
  ) &
  job=$!
  on_exit "kill $job && wait $job"
}
# run UNIT COMMAND...
run() { launch "$@" && wait "$job"; }

# hold_fio GATE NAME TARGET OPTION...: it starts now, which is dear, and works once that gate is open.
# As in stage.sh, it does direct random reads unless the options say otherwise.
hold_fio() {
  provide "$2" fio
  launch "$2" "$2" "${reads[@]}" --filename="$3" --runtime=300 "${@:4}" \
    --exec_prerun=": >$scratch/$2.held; : <$scratch/$1.gate"
  await test -e "$scratch/$2.held"
}

# hold PID: until release_load.
hold() {
  kill -STOP "$1"
  on_exit kill -CONT "$1"
  held+=("$1")
}
held=()

release_load() {
  exec {gate}<>"$scratch/load.gate"
  ((${#held[@]} == 0)) || kill -CONT "${held[@]}"
}

# hold_burst NAME TARGET OPTION...: three seconds of fio, which `release_bursts` starts and waits for.
hold_burst() {
  hold_fio plant "$@" --runtime=3
  jobs_started+=("$job")
}
release_bursts() {
  # shellcheck disable=SC2034 # It need only be open.
  exec {gate}<>"$scratch/plant.gate"
  await_jobs
}
