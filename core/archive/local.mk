CORE += \
	core/archive/archive.h core/archive/signature.c core/archive/unpack.c core/archive/write.c
