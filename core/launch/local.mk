CORE += \
	core/launch/kubernetes/fetch.c core/launch/kubernetes/inputs.c \
	core/launch/kubernetes/job.c core/launch/kubernetes/kubectl.c \
	core/launch/kubernetes/kubernetes.c core/launch/kubernetes/kubernetes.h \
	core/launch/kubernetes/objects.c core/launch/kubernetes/pods.c \
	core/launch/kubernetes/pods.h core/launch/kubernetes/wait.c \
	core/launch/launcher.h core/launch/launchers.c core/launch/slurm/job.c \
	core/launch/slurm/nodes.c core/launch/slurm/ranks.c core/launch/slurm/slurm.c \
	core/launch/slurm/slurm.h
