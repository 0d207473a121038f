CORE += \
	core/plan/deferred.c core/plan/deferred.h
