noinst_LIBRARIES =

if HAVE_HS
noinst_LIBRARIES += kernels/libadjudicator.a kernels/libagent.a
kernels_libadjudicator_a_SOURCES = \
	kernels/adjudicator/admit.c kernels/adjudicator/arguments.c kernels/adjudicator/arguments.h \
	kernels/adjudicator/cache.c kernels/adjudicator/cache.h \
	kernels/adjudicator/disguise.c kernels/adjudicator/disguise.h kernels/adjudicator/flows.c \
	kernels/adjudicator/flows.h kernels/adjudicator/keys.c kernels/adjudicator/keys.h \
	kernels/adjudicator/policy.c kernels/adjudicator/policy.h \
	kernels/adjudicator/screen.c kernels/adjudicator/screen.h \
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

noinst_LIBRARIES += kernels/libdsa.a
kernels_libdsa_a_SOURCES = \
	kernels/dsa/agreement.c kernels/dsa/cpu.c \
	kernels/dsa/cpu.h kernels/dsa/cuda/backend.c kernels/dsa/cuda/driver.c \
	kernels/dsa/cuda/driver.h kernels/dsa/cuda/launch.h kernels/dsa/dsa.h kernels/dsa/inputs.c \
	kernels/dsa/layout.h kernels/dsa/pool.c kernels/dsa/pool.h \
	kernels/dsa/portable.c kernels/dsa/problem.c kernels/dsa/reference.c kernels/dsa/trial.c \
	kernels/dsa/x86/attention.h kernels/dsa/x86/avx2.c kernels/dsa/x86/avx512.c \
	kernels/dsa/x86/avx512.h kernels/dsa/x86/avx512_bf16.c kernels/dsa/x86/floats.h \
	kernels/dsa/x86/indexer.h kernels/dsa/x86/kernels.h kernels/dsa/x86/tile.h \
	kernels/dsa/x86/topk.c kernels/dsa/x86/x86.h
kernels_libdsa_a_CPPFLAGS = $(AM_CPPFLAGS)
CUDA_FILES = \
	kernels/dsa/cuda/attention.cuh kernels/dsa/cuda/ceilings.cuh kernels/dsa/cuda/device.cuh \
	kernels/dsa/cuda/indexer.cuh kernels/dsa/cuda/kernels.cu kernels/dsa/cuda/plain.cuh \
	kernels/dsa/cuda/topk.cuh
EXTRA_DIST += $(CUDA_FILES)

if HAVE_NVCC
kernels_libdsa_a_CPPFLAGS += -DDSA_FATBIN='"kernels/dsa.fatbin"'
$(addprefix kernels/dsa/cuda/,libdsa_a-driver.o): kernels/dsa.fatbin
CLEANFILES += kernels/dsa.fatbin

# Machine code for Hopper, and PTX for the driver of a later GPU to compile.
kernels/dsa.fatbin: $(CUDA_FILES) kernels/dsa/cuda/launch.h kernels/dsa/layout.h
	$(AM_V_GEN)$(MKDIR_P) kernels && \
	    $(NVCC) -I$(srcdir) -fatbin -arch=sm_90 -o $@ $(srcdir)/kernels/dsa/cuda/kernels.cu
endif
