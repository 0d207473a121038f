FUZZ_TARGETS = tests/fuzz/checksums tests/fuzz/claims tests/fuzz/json tests/fuzz/manifests \
	tests/fuzz/prometheus tests/fuzz/traces \
	tests/fuzz/filler tests/fuzz/prompts tests/fuzz/replies tests/fuzz/responses tests/fuzz/timetables
check_PROGRAMS += $(FUZZ_TARGETS)
EXTRA_DIST += tests/fuzz/cases

if WITH_LIBFUZZER
FUZZ = tests/fuzz/fuzz.h
AM_LDFLAGS += -fsanitize=fuzzer
else
FUZZ = tests/fuzz/fuzz.h tests/fuzz/replay.c
endif

tests_fuzz_checksums_SOURCES = $(FUZZ) tests/fuzz/checksums.c core/base/checksums.c
tests_fuzz_claims_SOURCES = $(FUZZ) tests/fuzz/claims.c $(CORE)
tests_fuzz_claims_LDADD = $(fakrun_LDADD)
tests_fuzz_json_SOURCES = $(FUZZ) tests/fuzz/json.c
tests_fuzz_manifests_SOURCES = $(FUZZ) tests/fuzz/manifests.c $(CORE)
tests_fuzz_manifests_LDADD = $(fakrun_LDADD)
tests_fuzz_prometheus_SOURCES = $(FUZZ) tests/fuzz/prometheus.c
tests_fuzz_traces_SOURCES = $(FUZZ) tests/fuzz/traces.c
tests_fuzz_traces_LDADD = $(plugins_sweep_so_LDADD)

FUZZ_TARGETS += tests/fuzz/shapes
tests_fuzz_shapes_SOURCES = $(FUZZ) tests/fuzz/shapes.c plugins/sessionbench/config.c \
	plugins/sessionbench/layers.c plugins/sessionbench/shape.c
tests_fuzz_filler_SOURCES = $(FUZZ) tests/fuzz/filler.c
tests_fuzz_filler_LDADD = $(plugins_sweep_so_LDADD)
tests_fuzz_prompts_SOURCES = $(FUZZ) tests/fuzz/prompts.c
tests_fuzz_prompts_LDADD = $(plugins_sweep_so_LDADD)
tests_fuzz_replies_SOURCES = $(FUZZ) tests/fuzz/replies.c
tests_fuzz_responses_SOURCES = $(FUZZ) tests/fuzz/responses.c
tests_fuzz_timetables_SOURCES = $(FUZZ) tests/fuzz/timetables.c
tests_fuzz_timetables_LDADD = $(plugins_sweep_so_LDADD)

if HAVE_HS
FUZZ_TARGETS += tests/fuzz/events tests/fuzz/policies
tests_fuzz_events_SOURCES = $(FUZZ) tests/fuzz/events.c plugins/gateway/choice.c \
	plugins/gateway/meters.c plugins/gateway/replies.c
tests_fuzz_events_LDADD = $(plugins_fakrun_gateway_LDADD)
tests_fuzz_policies_SOURCES = $(FUZZ) tests/fuzz/policies.c
tests_fuzz_policies_LDADD = $(plugins_fakrun_gateway_LDADD)
endif

if HAVE_FYAML
FUZZ_TARGETS += tests/fuzz/recipes
tests_fuzz_recipes_SOURCES = $(FUZZ) tests/fuzz/recipes.c $(RECIPES)
tests_fuzz_recipes_LDADD = $(plugins_fakrun_llmd_LDADD)
endif

# With --enable-libfuzzer. `make fuzz-json` runs one target. A finding lands in its folder of cases.
FUZZ_SECONDS ?= 600
.PHONY: fuzz
fuzz: $(FUZZ_TARGETS:tests/fuzz/%=fuzz-%)
fuzz-%: tests/fuzz/%
	$(MKDIR_P) corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 -print_final_stats=1 \
	    -artifact_prefix=$(srcdir)/tests/fuzz/cases/$*/ corpus/$* $(srcdir)/tests/fuzz/cases/$* \
	    2>corpus/$*.log || { grep -v '^#[0-9]' corpus/$*.log >&2; exit 1; }
