#!/usr/bin/env bash
# Runs a command beside a one-node Slurm cluster whose files are in ./cluster. The cluster has a
# network of its own with only loopback, and a process namespace that ends when this script does.
set -euo pipefail

if (($$ != 1)); then
    as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    exec unshare "${as_root[@]}" --net --uts --pid --mount-proc --kill-child bash "$0" "$@"
fi
hostname localhost
ip link set lo up
# With 127.0.0.1 alone, glibc takes the machine to have no IPv4 and resolves no name for Slurm.
ip address add 127.0.0.2/8 dev lo

state=$PWD/cluster
mkdir -p "$state"/{controller,node}
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=100
MinJobAge=3600
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES
CONF

mungekey --create --keyfile "$state/munge.key"
munged --force --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munge.pid" \
    --seed-file "$state/munge.seed" --log-file "$state/munge.log"
slurmctld
slurmd
until [[ $(sinfo --noheader --format %T) == idle ]]; do
    ((SECONDS < 300)) || { tail -n 20 "$state"/*.log >&2 && exit 99; }
    sleep 0.2
done
status=0
"$@" || status=$?
exit "$status"
