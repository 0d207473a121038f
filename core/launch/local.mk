CORE += \
	core/launch/slurm/job.c core/launch/slurm/nodes.c core/launch/slurm/ranks.c \
	core/launch/slurm/slurm.h
