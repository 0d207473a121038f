noinst_LIBRARIES =

if HAVE_HS
noinst_LIBRARIES += kernels/libadjudicator.a
kernels_libadjudicator_a_SOURCES = \
	kernels/adjudicator/policy.c kernels/adjudicator/policy.h kernels/adjudicator/screen.c \
	kernels/adjudicator/screen.h kernels/adjudicator/verdict.c kernels/adjudicator/verdict.h
endif

noinst_LIBRARIES += kernels/libradix.a
kernels_libradix_a_SOURCES = \
	kernels/radix/radix.c kernels/radix/radix.h
