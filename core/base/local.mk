CORE += \
	core/base/checksums.c core/base/console.c core/base/console.h core/base/failure.c \
	core/base/failure.h core/base/index.c core/base/index.h core/base/interrupt.c \
	core/base/interrupt.h core/base/secrets.c core/base/secrets.h core/base/tree.c core/base/tree.h
