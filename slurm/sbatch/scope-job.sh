# shellcheck shell=bash
# For batch scripts: runs a step under scope-launch, and sees that its profile is written however
# the step ends. It is installed beside the commands, where `source scope-job.sh` finds it.
#
#   scope_run [--name NAME] [--group GROUP] [srun option...] -- command [argument...]
#   scope_groups    prints the groups in SCOPE_PROFILER_GROUP, one to a line
#   scope_status    the first exit status of a scope_run that was not 0
#
# It traps USR1 and TERM in the batch shell. It signals the application only to end the ranks that
# are left after one has failed.

_scope_limit_is_near='' _scope_is_ending=''
trap '_scope_limit_is_near=1' USR1
trap '_scope_is_ending=1' TERM

hash srun cat dirname grep rm sleep tee timeout 2>/dev/null || PATH=$PATH:/usr/bin:/bin
export PATH

# The script may yet change PATH, with `module purge` say.
_scope_bin=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
scope_status=0
declare -gA _scope_output_uses=()
_scope_keeper=''

_scope_say() {
    printf 'scope-profiler: %s\n' "$*" >&2
}

# A comma would end a value in --export, so '+' and spaces separate groups too.
scope_groups() {
    local items item words
    IFS=, read -ra items <<<"${SCOPE_PROFILER_GROUP-}"
    for item in ${items[@]+"${items[@]}"}; do
        words=("$item")
        [[ -f $item ]] || IFS=$' \t' read -ra words <<<"${item//+/ }"
        ((${#words[@]} == 0)) || printf '%s\n' "${words[@]}"
    done
}

_scope_warn_of_lost_groups() {
    local pattern=',SCOPE_PROFILER_GROUP=([^,"'\'']+),([A-Za-z_][A-Za-z0-9_]*)(,|$)'
    [[ ,${SLURM_EXPORT_ENV-} =~ $pattern ]] || return 0
    local first=${BASH_REMATCH[1]} next=${BASH_REMATCH[2]}
    [[ $next == ALL || -n ${!next+set} ]] ||
        _scope_say "--export took '$next' for a variable; for several groups write $first+$next"
}

# PMIx is chosen only if neither the user nor the site has chosen.
_scope_wants_pmix() {
    [[ -z ${SLURM_MPI_TYPE-} && $(srun --mpi=list 2>&1) == *pmix* ]] &&
        [[ $(scontrol show config 2>&1) =~ MpiDefault\ *=\ (none|\(null\)) ]]
}

# _scope_find_runs OUTPUT: sets _scope_runs to the folders of this job's runs that have journals.
# Those of a program's own sessions are looked for in the working folder.
_scope_find_runs() {
    local pattern=$1 glob='' run IFS=''
    while [[ $pattern ]]; do
        case $pattern in
            %[jsx]*) glob+='*' pattern=${pattern:1} ;;
            %%*) glob+='%' pattern=${pattern:1} ;;
            [[*?]*) glob+="[${pattern::1}]" ;;
            \\*) glob+='[\\]' ;;
            *) glob+=${pattern::1} ;;
        esac
        pattern=${pattern:1}
    done
    [[ $glob == /* ]] || glob=./$glob
    local -A seen=()
    _scope_runs=()
    # shellcheck disable=SC2231
    for run in $glob.journal/srun-"$SLURM_JOB_ID"-* ./*.journal/srun-"$SLURM_JOB_ID"-*.session.*; do
        [[ -e $run/manifest && -z ${seen[$run]-} && -z ${earlier_runs[$run]-} ]] || continue
        seen[$run]=1
        _scope_runs+=("$run")
    done
}

# No step can start once a job is cancelled or out of time. So for node-local journals a second
# step, the keeper, waits on every node, and runs the merges that it is sent.
_scope_serve() {
    local request
    trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU
    echo ready
    while IFS= read -r request; do
        eval "\"\$0\" $request" >&2 </dev/null
        echo merged
    done
}

# _scope_await_replies [-t SECONDS]: reads a line from each node, and fails if the keeper exits.
# With a timeout, it also gives up after 30 of those, or after one if the job is ending.
_scope_await_replies() {
    local replies=0 timeouts=0 status
    while ((replies < SLURM_JOB_NUM_NODES)); do
        status=0
        read -r ${1+"$@"} -u "$_scope_replies" _ || status=$?
        if ((status == 0)); then
            replies=$((replies + 1))
        elif ((status <= 128)); then
            return 1
        elif (($#)); then
            [[ ! $_scope_is_ending ]] && ((++timeouts < 30)) || return
        fi
    done
}

# sbatch passes its options on to srun as variables. Those that shape the application's step, such as
# --ntasks-per-gpu, do not fit the keeper's. What is left says which job this is, or prepares the node.
_scope_forget_step_options() {
    local name
    for name in "${!SLURM_@}" "${!SRUN_@}"; do
        case $name in
            SLURM_JOB_* | SLURM_JOBID | SLURM_NODE* | SLURM_CONF* | SLURM_*CLUSTER* | SLURM_*HET_*) ;;
            SLURM_TASK_PROLOG | SLURM_TASK_EPILOG) ;;
            *) unset "$name" ;;
        esac
    done
}

_scope_start_keeper() {
    [[ ${SCOPE_PROFILER_JOURNAL_DIR-} && ! $_scope_keeper && ! $_scope_is_ending ]] || return 0
    local nodes=$SLURM_JOB_NUM_NODES
    coproc _scope_pipe {
        _scope_forget_step_options
        SLURM_OVERLAP=1 exec srun --quiet --job-name=scope-merge --immediate=20 --export=ALL \
            --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 --cpus-per-task=1 \
            --mpi=none --gres=none --kill-on-bad-exit=1 --input=all --output=all \
            "$BASH" -c "$(declare -f _scope_serve); _scope_serve" "$_scope_bin/scope-merge"
    }
    _scope_keeper=$!
    # The shell closes its own ends without notice when the keeper exits.
    local from=${_scope_pipe[0]-} to=${_scope_pipe[1]-}
    exec {_scope_replies}<&"$from" {_scope_requests}>&"$to" {from}<&- {to}>&- || _scope_keeper=''
    # TERM ends the tasks that are still starting, and the others would wait for them.
    [[ ! $_scope_keeper ]] || _scope_await_replies -t 1 || _scope_stop_keeper
}

_scope_stop_keeper() {
    [[ $_scope_keeper ]] || return 0
    exec {_scope_requests}>&- {_scope_replies}<&-
    [[ $_scope_is_ending ]] || wait "$_scope_keeper" || true
    _scope_keeper=''
}

# Fails if there is no keeper, or no longer.
_scope_ask_keeper() {
    [[ $_scope_keeper ]] || return
    (printf '%s\n' "$(printf '%q ' "$@")" >&"$_scope_requests") 2>/dev/null || return
    _scope_await_replies
}

# _scope_merge OUTPUT [scope-merge option...]
_scope_merge() {
    local run arguments
    _scope_find_runs "$1"
    for run in ${_scope_runs[@]+"${_scope_runs[@]}"}; do
        _scope_start_keeper
        # The keeper's tasks would take the verdict of their last merge for that of this one.
        rm -f -- "$run"/merging-*-kept
        arguments=("${@:2}" --run "${run##*/}" -- "${run%.journal/*}")
        _scope_ask_keeper "${arguments[@]}" ||
            (trap '' TERM USR1 && exec "$_scope_bin/scope-merge" "${arguments[@]}") || true
    done
}

_scope_is_running() {
    kill -0 "$1" 2>/dev/null
}

# The keeper starts second, so that the application has the step number that the user expects.
_scope_await_journals() {
    local step=$1 output=$2 tries=0
    while _scope_is_running "$step" && [[ ! $_scope_is_ending ]]; do
        _scope_find_runs "$output"
        ((${#_scope_runs[@]} == 0)) || return 0
        if ((++tries < 200)); then sleep 0.05; else sleep 2; fi || true
    done
    return 1
}

# _scope_attend PID OUTPUT: waits for srun and returns its status. Meanwhile it saves a profile
# when the limit is near, and again if the application outlasts TERM and so may meet KILL.
_scope_attend() {
    local step=$1 output=$2 saved_at_end='' tries
    if [[ ${SCOPE_PROFILER_JOURNAL_DIR-} ]] && _scope_await_journals "$step" "$output"; then
        _scope_start_keeper
    fi
    while _scope_is_running "$step"; do
        if [[ $_scope_is_ending && ! $saved_at_end ]]; then
            saved_at_end=1
            for ((tries = 0; tries < 10; tries++)); do
                _scope_is_running "$step" || break 2
                sleep 0.1 || true
            done
            _scope_merge "$output" --keep --quiet
        elif [[ $_scope_limit_is_near ]]; then
            _scope_limit_is_near=''
            _scope_await_journals "$step" "$output" || continue
            _scope_say "the time limit is near; saving the profile so far"
            _scope_merge "$output" --keep --quiet
        else
            wait "$step" || true
        fi
    done
    wait "$step"
}

# The exit status that goes with srun's words for a task's end.
_scope_status_of() {
    case $1 in
        'Exited with exit code '*) echo "${1##* }" ;;
        Illegal*) echo 132 ;;
        Abort*) echo 134 ;;
        Bus*) echo 135 ;;
        Floating*) echo 136 ;;
        Segmentation*) echo 139 ;;
        Terminated*) echo 143 ;;
        *) echo 137 ;;
    esac
}

# srun lets the other ranks run on when one fails, and they may wait for it until the time limit.
# Its --kill-on-bad-exit would also end ranks that are about to finish, and loses the exit status.
# So this reads a copy of srun's messages, and ends the step if it outlasts a failure for long.
# The pipe $1 holds srun's process id, and gets "failed STATUS". TERM ends the watching, since a job
# that is ending has the site's KillWait.
_scope_watch_ranks() {
    local grace=10 message step status=0
    message=$(grep -a -m 1 -oE 'srun: error: [^ ]+: tasks? [0-9,-]+: [[:print:]]*') || return 0
    timeout --foreground "$grace" cat >/dev/null || status=$?
    ((status == 124)) || return 0
    _scope_say "a rank failed $grace s ago (${message#srun: error: }), so the others are ended;" \
        "export SLURM_KILL_BAD_EXIT=0 to let them run on"
    read -r -u "$1" step
    echo "failed $(_scope_status_of "${message##*: }")" >&"$1"
    kill -TERM "$step"
}

# Passes srun's stderr on, whatever becomes of the watching.
_scope_copy_errors() {
    local copy
    trap '' USR1
    exec {copy}> >(_scope_watch_ranks "$1")
    trap '' TERM PIPE
    exec tee "/dev/fd/$copy" >&2 2>/dev/null
}

# _scope_run_step OUTPUT srun...: runs the step, and returns the status of the application. The
# caller's `srun` has the user's options.
_scope_run_step() {
    local output=$1 status=0 pipe errors copier step word failure tries
    shift
    # In the background, because the shell runs no trap during a command in the foreground.
    if [[ ${SLURM_KILL_BAD_EXIT-} || "${srun[*]}" =~ \ (-K|--kill-on-bad-exit) ]]; then
        "$@" <&0 &
        _scope_attend $! "$output"
        return
    fi
    exec {pipe}<> <(:)
    exec {errors}> >(_scope_copy_errors "$pipe")
    copier=$!
    "$@" <&0 2>&"$errors" {errors}>&- {pipe}>&- &
    step=$!
    echo "$step" >&"$pipe"
    exec {errors}>&-
    _scope_attend "$step" "$output" || status=$?
    for ((tries = 0; tries < 500; tries++)); do
        _scope_is_running "$copier" || break
        sleep 0.01 || true
    done
    if read -r -t 1 -u "$pipe" word failure && [[ $word == failed ]]; then status=$failure; fi
    exec {pipe}>&-
    return "$status"
}

# _scope_extend_output PART: puts PART before the extension of the caller's `output`.
_scope_extend_output() {
    case $output in
        *.h5 | *.hdf5) output=${output%.*}.$1.${output##*.} ;;
        *) output+=.$1 ;;
    esac
}

# _scope_name_run NAME: works NAME into the caller's `output` and `label`.
_scope_name_run() {
    local part=${1##*/}
    part=${part%.txt}
    part=${part//[^A-Za-z0-9_.+-]/_}
    label=${label:+$label }$1
    _scope_extend_output "$part"
}

# _scope_step [srun option...] -- command...: runs it with the caller's `output` and `launcher`.
_scope_step() {
    local srun=(srun --export=ALL) run groups status=0
    groups=$(scope_groups)
    # Only some releases of Slurm pass sbatch's -c on to srun.
    [[ -z ${SLURM_CPUS_PER_TASK-} ]] || srun+=(--cpus-per-task="$SLURM_CPUS_PER_TASK")
    ! _scope_wants_pmix || srun+=(--mpi=pmix)
    while [[ $1 != -- ]]; do
        srun+=("$1")
        shift
    done

    local -A earlier_runs=()
    _scope_find_runs "$output"
    for run in ${_scope_runs[@]+"${_scope_runs[@]}"}; do earlier_runs[$run]=1; done

    [[ ! $_scope_is_ending ]] || return 143
    SCOPE_PROFILER_GROUP=${groups//$'\n'/,} \
        _scope_run_step "$output" "${srun[@]}" "${launcher[@]}" "$@" || status=$?
    _scope_merge "$output" --ended
    _scope_stop_keeper
    return "$status"
}

_scope_check_usage() {
    while (($#)) && [[ $1 != -- ]]; do shift; done
    if (($# < 2)) || [[ -z ${SLURM_JOB_ID-} ]]; then
        (($# >= 2)) || _scope_say "no command to run"
        echo "usage: sbatch [--export=ALL,SCOPE_PROFILER_GROUP=G] [option...] SCRIPT" \
            "command [argument...]" >&2
        exit 2
    fi
}

scope_run() {
    local output=${SCOPE_PROFILER_OUTPUT:-profile-%j.%s.h5} label=${SCOPE_PROFILER_LABEL-}
    local launcher=("$_scope_bin/scope-launch") status=0
    _scope_check_usage "$@"
    if [[ ${SLURM_ARRAY_TASK_ID-} && ${output//%%/} == *%j* ]]; then
        label=${label:+$label }task$SLURM_ARRAY_TASK_ID
    elif [[ ${SLURM_ARRAY_TASK_ID-} ]]; then
        _scope_name_run "task$SLURM_ARRAY_TASK_ID"
    fi
    while [[ $1 == --name || $1 == --group ]]; do
        if [[ $1 == --name ]]; then _scope_name_run "$2"; else launcher+=(--group "$2"); fi
        shift 2
    done
    # A second run must not replace the profile of the first.
    local uses=$((${_scope_output_uses[$output]-0} + 1))
    _scope_output_uses[$output]=$uses
    [[ $uses == 1 || ${output//%%/} == *%s* ]] || _scope_extend_output "$uses"
    launcher+=(--output "$output" --label "$label")
    _scope_step "$@" || status=$?
    ((scope_status != 0)) || scope_status=$status
    return "$status"
}

_scope_warn_of_lost_groups
