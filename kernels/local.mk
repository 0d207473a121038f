noinst_LIBRARIES =

if HAVE_HS
noinst_LIBRARIES += kernels/libadjudicator.a kernels/libagent.a
kernels_libadjudicator_a_SOURCES = \
	kernels/adjudicator/admit.c kernels/adjudicator/cache.c kernels/adjudicator/cache.h \
	kernels/adjudicator/disguise.c kernels/adjudicator/disguise.h kernels/adjudicator/policy.c \
	kernels/adjudicator/policy.h kernels/adjudicator/screen.c kernels/adjudicator/screen.h \
	kernels/adjudicator/session.c kernels/adjudicator/session.h kernels/adjudicator/tools.c \
	kernels/adjudicator/tools.h kernels/adjudicator/verdict.c kernels/adjudicator/verdict.h
kernels_libagent_a_SOURCES = \
	kernels/agent/agent.c kernels/agent/agent.h kernels/agent/airline.c kernels/agent/calls.c \
	kernels/agent/execute.c kernels/agent/timing.c
AGENT = kernels/libagent.a kernels/libadjudicator.a $(HS_LIBS)
endif

noinst_LIBRARIES += kernels/libradix.a
kernels_libradix_a_SOURCES = \
	kernels/radix/radix.c kernels/radix/radix.h kernels/radix/sessions.c kernels/radix/sessions.h
