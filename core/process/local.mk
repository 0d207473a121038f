CORE += \
	core/process/bundled.c core/process/bundled.h core/process/catalog.c core/process/catalog.h \
	core/process/keeper.c core/process/log.c core/process/port.c core/process/port.h \
	core/process/process.c core/process/process.h core/process/service.c core/process/service.h \
	core/process/step.c core/process/step.h
