check_PROGRAMS += tests/load-driver tests/plugins/trial.so tests/plugins/other-abi.so \
	tests/plugins/no-verify.so tests/plugins/no-entry.so tests/plugins/no-init.so \
	tests/plugins/grown.so tests/revised/trial.so tests/cuda/libcuda.so.1

check_PROGRAMS += tests/clock-step.so
tests_clock_step_so_SOURCES = tests/fixtures/clock_step.c
tests_clock_step_so_CFLAGS = -fPIC $(WARNINGS)
tests_clock_step_so_LDFLAGS = -shared
tests_clock_step_so_LDADD =

tests_load_driver_SOURCES = tests/fixtures/load_driver.c

tests_plugins_trial_so_SOURCES = tests/fixtures/trial_rung.c
tests_plugins_trial_so_LDFLAGS = $(AS_RUNG)
tests_plugins_trial_so_LDADD =

tests_revised_trial_so_SOURCES = tests/fixtures/trial_rung.c
tests_revised_trial_so_CPPFLAGS = $(AM_CPPFLAGS) -DREVISED
tests_revised_trial_so_LDFLAGS = $(AS_RUNG)
tests_revised_trial_so_LDADD =

tests_plugins_other_abi_so_SOURCES = tests/fixtures/odd_rung.c
tests_plugins_other_abi_so_CPPFLAGS = $(AM_CPPFLAGS) -DOTHER_ABI
tests_plugins_other_abi_so_LDFLAGS = $(AS_RUNG)
tests_plugins_no_verify_so_SOURCES = tests/fixtures/odd_rung.c
tests_plugins_no_verify_so_CPPFLAGS = $(AM_CPPFLAGS) -DNO_VERIFY
tests_plugins_no_verify_so_LDFLAGS = $(AS_RUNG)
tests_plugins_no_init_so_SOURCES = tests/fixtures/odd_rung.c
tests_plugins_no_init_so_CPPFLAGS = $(AM_CPPFLAGS) -DNO_INIT
tests_plugins_no_init_so_LDFLAGS = $(AS_RUNG)
tests_plugins_grown_so_SOURCES = tests/fixtures/odd_rung.c
tests_plugins_grown_so_LDFLAGS = $(AS_RUNG)
tests_plugins_no_entry_so_SOURCES = tests/fixtures/fake_cuda.c
tests_plugins_no_entry_so_LDFLAGS = $(AS_RUNG)

tests_cuda_libcuda_so_1_SOURCES = tests/fixtures/fake_cuda.c
tests_cuda_libcuda_so_1_LDFLAGS = $(AS_RUNG)

check_PROGRAMS += tests/nvml/libnvidia-ml.so.1
tests_nvml_libnvidia_ml_so_1_SOURCES = tests/fixtures/fake_nvml.c
tests_nvml_libnvidia_ml_so_1_LDFLAGS = $(AS_RUNG)

# The AVX-512 kernels without the instructions, so that any machine tests their logic.
if HAVE_SIMDE
check_LIBRARIES = tests/libsimde.a
tests_libsimde_a_SOURCES = kernels/dsa/x86/avx512.c kernels/dsa/x86/avx512_bf16.c \
	tests/fixtures/simde/immintrin.h
tests_libsimde_a_CPPFLAGS = -I$(srcdir)/tests/fixtures/simde $(AM_CPPFLAGS)
# GCC 12 at -O2 gets wrong results from SIMDe 0.7.4 under strict aliasing.
tests_libsimde_a_CFLAGS = $(AM_CFLAGS) -Wno-psabi -fno-strict-aliasing
check_PROGRAMS += tests/dsa-driver-simde
tests_dsa_driver_simde_SOURCES = $(tests_dsa_driver_SOURCES)
tests_dsa_driver_simde_LDADD = kernels/dsa/libdsa_a-cpu.o tests/libsimde.a $(tests_dsa_driver_LDADD)
endif

check_PROGRAMS += tests/dsa-driver tests/emulated/libcuda.so.1
tests_dsa_driver_SOURCES = tools/dsa-driver/main.c plugins/dsa/memory.c
tests_dsa_driver_LDADD = kernels/libdsa.a -lm
tests_emulated_libcuda_so_1_SOURCES = tests/fixtures/emulated_driver.cc \
	tests/fixtures/emulated_gpu.h tests/fixtures/emulated_kernels.cc \
	tests/fixtures/emulated_threads.cc
tests_emulated_libcuda_so_1_CXXFLAGS = $(AM_CXXFLAGS) -fPIC -fno-strict-aliasing
tests_emulated_libcuda_so_1_LDFLAGS = $(AS_RUNG)
tests_emulated_libcuda_so_1_LDADD =

if HAVE_CHECK
if HAVE_HS
check_PROGRAMS += tests/unit-tests
tests_unit_tests_LDADD = kernels/libradix.a $(AGENT) $(POINTS) $(CHECK_LIBS)
tests_unit_tests_SOURCES = tests/unit/main.c tests/unit/suites.h tests/unit/adjudicator.c \
	plugins/sweep/capacity/probe.c plugins/sweep/capacity/search.c tests/unit/capacity.c \
	tests/unit/answers.c tests/unit/json.c tests/unit/radix.c tests/unit/reply.c tests/unit/session.c \
	tests/unit/series.c tests/unit/stats.c tests/unit/text.c tests/unit/tokens.c
endif
endif

EXTRA_DIST += pyproject.toml tests/conftest.py tests/e2e tests/frozen tests/real tests/support \
	tests/fixtures/cxx_rung.cc tests/fixtures/tools.jinja \
	tests/fixtures/vllm_kernel_stand_ins.py

RUN_PYTEST = FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 $(PYTEST) $(PYTEST_FLAGS)

# Most tests wait more than they compute. Pytest exits with 5 when flags leave it no test.
TEST_WORKERS = $$((3 * $$(nproc) < 16 ? 3 * $$(nproc) : 16))
OVERLAPPED = not timed$(if $(SANITIZERS),, and not sanitizer)
MAY_BE_NARROWED = || test $$? = 5 -a -n "$(PYTEST_FLAGS)"

.PHONY: test-programs check-real
test-programs: $(check_PROGRAMS)

check-local: all test-programs
	@test -x tests/unit-tests -a '$(PYTEST)' != false || \
	    { echo 'The tests need check, vectorscan and pytest; ./bootstrap check installs them.'; exit 1; }
	tests/unit-tests
	$(RUN_PYTEST) $(srcdir)/tests/e2e -m '$(OVERLAPPED)' -n $(TEST_WORKERS) $(MAY_BE_NARROWED)
	$(RUN_PYTEST) $(srcdir)/tests/e2e -m timed $(MAY_BE_NARROWED)

check-real: all test-programs
	$(RUN_PYTEST) $(srcdir)/tests/real
