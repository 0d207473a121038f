CORE += \
	core/worker/access.c core/worker/arms.c core/worker/children.c core/worker/conclude.c \
	core/worker/given.c core/worker/load.c core/worker/measure.c core/worker/prepare.c core/worker/present.c core/worker/sealed.c \
	core/worker/pages.c core/worker/units.c core/worker/worker.c core/worker/worker.h
