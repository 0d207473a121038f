CORE += \
	core/audit/against.c core/audit/audit.c core/audit/audit.h core/audit/compare.c \
	core/audit/figures.c core/audit/rung.c
