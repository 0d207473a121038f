CORE += \
	core/battery/battery.c core/battery/battery.h \
	core/battery/folder.c core/battery/freshness.c core/battery/gateways.c \
	core/battery/keep_units.c core/battery/lock.c core/battery/prepare.c core/battery/resume.c \
	core/battery/run_rung.c core/battery/services.c
