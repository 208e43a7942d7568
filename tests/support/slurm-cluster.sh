#!/bin/bash
# Runs a private Slurm cluster of two nodes, n1 and n2, until standard input closes. Needs root.
#
#   slurm-cluster.sh FOLDER CPUS [LINE...]
#
# FOLDER  is empty, readable by all users, and has a short plain path, as it holds sockets.
# CPUS    is how many each node claims to have, or "real": the machine's own, with binding on.
#         Slurm cannot bind to CPUs that do not exist.
# LINE    is added to slurm.conf, and overrides what is there.
#
# It prints "ready" once jobs can run. To reach the cluster, enter this process's namespaces, as
# cluster.py does. Their network has only a loopback interface, so several clusters can run at once
# and none can be reached from outside. When the first process in them ends, the kernel ends the
# rest. Each node has its own host name, process ids, /dev/shm and FOLDER/local.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
nodes=(n1 n2)

die() {
    echo "slurm-cluster.sh: $*" >&2
    exit 1
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 30))
    until "${@:2}"; do
        if ((SECONDS > deadline)); then
            tail -n 20 "$folder"/log/* >&2
            die "gave up waiting for $1"
        fi
        sleep 0.05
    done
}

write_configuration() {
    local cpus=$1 task_plugin=task/none shape
    shape="Sockets=1 CoresPerSocket=$cpus ThreadsPerCore=1"
    if [[ $cpus == real ]]; then
        task_plugin=task/affinity
        shape=$(slurmd -C | grep -o 'CPUs=.*ThreadsPerCore=[0-9]*')
    fi
    printf '127.0.0.1 %s\n' localhost login "${nodes[@]}" >"$folder/hosts"
    touch "$folder/plugstack.conf"
    # Slurm wants a device for each GPU, and any will do.
    [[ $* != *GresTypes=gpu* ]] || printf 'Name=gpu File=/dev/%s\n' zero full >"$folder/gres.conf"
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool/%n
SlurmctldPidFile=$folder/state/slurmctld.pid
SlurmdPidFile=$folder/spool/%n.pid
SlurmctldLogFile=$folder/log/slurmctld.log
SlurmdLogFile=$folder/log/slurmd-%n.log
PlugStackConfig=$folder/plugstack.conf
TmpFS=$folder/local
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=$task_plugin
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
ReturnToService=2
KillWait=5
$(printf '%s\n' "${@:2}")
NodeName=n[1-2] NodeAddr=n[1-2] Port=[17001-17002] RealMemory=2048 $shape
PartitionName=test Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
}

# become HOST: gives this mount and UTS namespace a host's name and local folders.
become() {
    hostname "$1"
    install -d -m 1777 "$folder/hosts.d/$1"
    mount --bind "$folder/hosts.d/$1" "$folder/local"
    mount -t tmpfs tmpfs /dev/shm
}

start_network() {
    ip link set lo up
    # Slurm resolves with AI_ADDRCONFIG, which finds nothing if 127.0.0.1 is the only address.
    ip address add 127.0.0.2/8 dev lo
    mount --bind "$folder/hosts" /etc/hosts
}

start_munge() {
    install -d -m 700 "$folder/munge"
    mungekey --create --keyfile="$folder/munge/key"
    munged --foreground --key-file="$folder/munge/key" --socket="$folder/munge.socket" \
        --pid-file="$folder/munge/pid" --seed-file="$folder/munge/seed" --origin=127.0.0.1 \
        &>"$folder/log/munged.out" &
    await munged test -S "$folder/munge.socket"
}

controller_listens() {
    [[ -n $(ss -Hltn 'sport = 6817') ]]
}

nodes_are_idle() {
    [[ $(sinfo -h -t idle -o '%D %t' 2>/dev/null) == "${#nodes[@]} idle" ]]
}

run_cluster() {
    mkdir "$folder"/{local,log,spool,state}
    write_configuration "$@"
    start_network
    become login
    start_munge
    slurmctld -D &>"$folder/log/slurmctld.out" &
    await slurmctld controller_listens
    for node in "${nodes[@]}"; do
        unshare --uts --pid --fork --mount-proc "$BASH" "$0" --node "$folder" "$node" \
            &>"$folder/log/slurmd-$node.out" &
    done
    await "the nodes" nodes_are_idle
    echo ready
    cat >/dev/null
}

# The shell stays as the node's first process, to reap orphans.
run_node() {
    become "$1"
    mkdir "$folder/spool/$1"
    slurmd -D -N "$1" &
    wait
}

case ${1:-} in
--cluster | --node)
    folder=$2
    export SLURM_CONF=$folder/slurm.conf
    "run_${1#--}" "${@:3}"
    ;;
*)
    (($# >= 2)) || die "usage: slurm-cluster.sh FOLDER CPUS [LINE...]"
    ((EUID == 0)) || die "the test cluster needs root"
    [[ $1 =~ ^/[A-Za-z0-9/._-]{1,60}$ ]] || die "FOLDER must be a plain path of up to 60 characters"
    [[ -d $1 && -z $(ls -A "$1") ]] || die "$1 is not an empty folder"
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$BASH" "$0" --cluster "$@"
    ;;
esac
