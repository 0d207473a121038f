CORE += \
	core/plan/deferred.c core/plan/deferred.h core/plan/pages.c core/plan/pages.h core/plan/plan.c \
	core/plan/plan.h core/plan/scope.c core/plan/status.c core/plan/status.h core/plan/view.c
