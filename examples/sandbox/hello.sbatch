#!/bin/sh
#SBATCH --job-name=hello --nodes=2 --output=hello.out
set -e
srun whereami
srun --mpi=pmix mpi-hello
