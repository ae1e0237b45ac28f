#!/bin/sh
# Slurm's HealthCheckProgram. Drains an open node that has errors, and resumes one that it drained.
export PATH=/usr/bin:/bin
node=$(hostname -s)
errors=$(health -b | awk -F , '$1 == "gpu" || $1 == "network" { sum += $2 } END { print sum + 0 }')

case $errors:$(sinfo --noheader --Node --nodes="$node" --format='%T %E') in
0:d*' Healthcheck failures'*) scontrol update NodeName="$node" State=resume ;;
0:* | *:down* | *:drain*) ;;
*) scontrol update NodeName="$node" State=drain Reason='Healthcheck failures. See health -s.' ;;
esac
