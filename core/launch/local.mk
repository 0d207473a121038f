CORE += \
	core/launch/launcher.h core/launch/launchers.c core/launch/slurm/job.c \
	core/launch/slurm/nodes.c core/launch/slurm/ranks.c core/launch/slurm/slurm.c \
	core/launch/slurm/slurm.h
