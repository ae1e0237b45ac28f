#!/bin/sh
# Without this the node never joins Slurm.
echo "SLURMD_OPTIONS='-b -N $NODE_NAME'" >/etc/default/slurmd
