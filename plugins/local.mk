plugin_PROGRAMS += plugins/contract.so
plugins_contract_so_LDFLAGS = $(AS_RUNG)
plugins_contract_so_SOURCES = \
	plugins/contract/contract.h plugins/contract/judge.c plugins/contract/rung.c \
	plugins/contract/terms.c

if HAVE_HS
plugin_PROGRAMS += plugins/fakrun-gateway
plugins_fakrun_gateway_LDADD = kernels/libadjudicator.a $(HS_LIBS) $(SDK)
plugins_fakrun_gateway_SOURCES = \
	plugins/gateway/choice.c plugins/gateway/gateway.h plugins/gateway/main.c \
	plugins/gateway/meters.c plugins/gateway/passed.c plugins/gateway/replies.c \
	plugins/gateway/requests.c plugins/gateway/reset.c plugins/gateway/results.c
endif

plugin_PROGRAMS += plugins/dsa.so
plugins_dsa_so_LDFLAGS = $(AS_RUNG)
plugins_dsa_so_LDADD = kernels/libdsa.a $(SDK)
plugins_dsa_so_SOURCES = \
	plugins/dsa/dsa.h plugins/dsa/external.c plugins/dsa/figures.c plugins/dsa/judge.c \
	plugins/dsa/measure.c plugins/dsa/memory.c plugins/dsa/memory.h plugins/dsa/rung.c
DSA_PYTHON_FILES = plugins/dsa/python/pytorch_kernels.py plugins/dsa/python/runner.py \
	plugins/dsa/python/vllm_kernels.py
EXTRA_DIST += $(DSA_PYTHON_FILES)
plugins/dsa/external.o: $(DSA_PYTHON_FILES)

plugin_PROGRAMS += plugins/preflight.so
plugins_preflight_so_LDFLAGS = $(AS_RUNG)
plugins_preflight_so_SOURCES = \
	plugins/preflight/cuda.c plugins/preflight/emit.c plugins/preflight/fit.c \
	plugins/preflight/hardware.c plugins/preflight/judge.c plugins/preflight/preflight.h \
	plugins/preflight/engine.c plugins/preflight/probe.c plugins/preflight/rung.c \
	plugins/preflight/toolkit.c plugins/preflight/weights.c

plugin_PROGRAMS += plugins/fakrun-sim
plugins_fakrun_sim_LDADD = kernels/libradix.a $(SDK)
plugins_fakrun_sim_SOURCES = \
	plugins/sim/api/chat.c plugins/sim/api/messages.c plugins/sim/api/responses.c \
	plugins/sim/answer.c plugins/sim/disaggregation.c \
	plugins/sim/engine.c plugins/sim/generation.c plugins/sim/main.c \
	plugins/sim/message.c plugins/sim/ranks.c plugins/sim/script.c plugins/sim/sim.h

include plugins/sweep/local.mk
include plugins/tax/local.mk

plugin_PROGRAMS += plugins/witness.so
plugins_witness_so_LDFLAGS = $(AS_RUNG)
plugins_witness_so_SOURCES = \
	plugins/witness/judge.c plugins/witness/probe.c plugins/witness/quarantine.c \
	plugins/witness/corpus.c plugins/witness/rung.c plugins/witness/score.c \
	plugins/witness/witness.h

plugin_PROGRAMS += plugins/fidelity.so
plugins_fidelity_so_LDFLAGS = $(AS_RUNG)
plugins_fidelity_so_SOURCES = \
	plugins/fidelity/compare.c plugins/fidelity/fidelity.h plugins/fidelity/measure.c \
	plugins/fidelity/emit.c plugins/fidelity/judge.c plugins/fidelity/probes.c plugins/fidelity/rung.c

plugin_PROGRAMS += plugins/swebench-compare.so
plugins_swebench_compare_so_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins/swebench-compare
plugins_swebench_compare_so_LDFLAGS = $(AS_RUNG)
plugins_swebench_compare_so_SOURCES = \
	plugins/swebench-compare/agent.c plugins/swebench-compare/checks.c \
	plugins/swebench-compare/compare.h plugins/swebench-compare/emit.c \
	plugins/swebench-compare/figures.c plugins/swebench-compare/fixture.c \
	plugins/swebench-compare/grade.c plugins/swebench-compare/harness_report.c \
	plugins/swebench-compare/judge.c plugins/swebench-compare/outcome.c \
	plugins/swebench-compare/preflight.c plugins/swebench-compare/rung.c \
	plugins/swebench-compare/selection.c plugins/swebench-compare/source.c \
	plugins/swebench-compare/tasks.c plugins/swebench-compare/tools.c \
	plugins/swebench-compare/trajectory.c plugins/swebench-compare/unsafe.c \
	plugins/swebench-compare/verdicts.c plugins/swebench-compare/workspace.c
EXTRA_DIST += plugins/swebench-compare/Makefile plugins/swebench-compare/grade_fixture.py
$(plugins_swebench_compare_so_OBJECTS): plugins/swebench-compare/grade_fixture.py

plugin_PROGRAMS += plugins/radixbench.so
plugins_radixbench_so_LDFLAGS = $(AS_RUNG)
plugins_radixbench_so_LDADD = kernels/libradix.a $(SDK)
plugins_radixbench_so_SOURCES = \
	plugins/radixbench/judge.c plugins/radixbench/measure.c plugins/radixbench/passes.c \
	plugins/radixbench/radixbench.h plugins/radixbench/rung.c plugins/radixbench/workloads.c

plugin_PROGRAMS += plugins/sessionbench.so
plugins_sessionbench_so_LDFLAGS = $(AS_RUNG)
plugins_sessionbench_so_LDADD = kernels/libradix.a $(SDK)
plugins_sessionbench_so_SOURCES = \
	plugins/sessionbench/config.c plugins/sessionbench/judge.c plugins/sessionbench/layers.c \
	plugins/sessionbench/measure.c plugins/sessionbench/rung.c \
	plugins/sessionbench/sessionbench.h plugins/sessionbench/shape.c

if HAVE_HS
plugin_PROGRAMS += plugins/fanbench.so
plugins_fanbench_so_LDFLAGS = $(AS_RUNG)
plugins_fanbench_so_LDADD = $(AGENT) $(SDK)
plugins_fanbench_so_SOURCES = \
	plugins/fanbench/fanbench.h plugins/fanbench/judge.c plugins/fanbench/measure.c \
	plugins/fanbench/model.c plugins/fanbench/rung.c plugins/fanbench/workload.c

plugin_PROGRAMS += plugins/turntax.so
plugins_turntax_so_LDFLAGS = $(AS_RUNG)
plugins_turntax_so_LDADD = $(AGENT) $(SDK)
plugins_turntax_so_SOURCES = \
	plugins/turntax/judge.c plugins/turntax/measure.c plugins/turntax/rung.c \
	plugins/turntax/counts.c plugins/turntax/trace.c plugins/turntax/turntax.h

plugin_PROGRAMS += plugins/swebench-floor.so
plugins_swebench_floor_so_LDFLAGS = $(AS_RUNG)
plugins_swebench_floor_so_LDADD = kernels/libradix.a $(AGENT) $(SDK)
plugins_swebench_floor_so_SOURCES = \
	plugins/swebench-floor/emit.c plugins/swebench-floor/floor.h \
	plugins/swebench-floor/instances.c plugins/swebench-floor/judge.c \
	plugins/swebench-floor/geometry.c plugins/swebench-floor/rung.c plugins/swebench-floor/timing.c

plugin_PROGRAMS += plugins/fakrun-adjudicate
plugins_fakrun_adjudicate_LDADD = $(AGENT) $(SDK)
plugins_fakrun_adjudicate_SOURCES = plugins/swebench-floor/adjudicate_main.c
endif

if HAVE_FYAML
RECIPES = \
	plugins/llmd/addresses.c \
	plugins/llmd/deployment.c plugins/llmd/lint.c plugins/llmd/llmd.h plugins/llmd/master.c \
	plugins/llmd/plan.c plugins/llmd/ports.c \
	plugins/llmd/router.c plugins/llmd/rules.h plugins/llmd/rules_engine.c \
	plugins/llmd/rules_master.c plugins/llmd/rules_recipe.c plugins/llmd/runtime.c \
	plugins/llmd/yaml.c

plugin_PROGRAMS += plugins/llmd.so
plugins_llmd_so_LDFLAGS = $(AS_RUNG)
plugins_llmd_so_LDADD = $(FYAML_LIBS) $(SDK)
plugins_llmd_so_SOURCES = $(RECIPES) plugins/llmd/rung.c plugins/llmd/service.c

plugin_PROGRAMS += plugins/fakrun-llmd
plugins_fakrun_llmd_LDADD = $(FYAML_LIBS) $(SDK)
plugins_fakrun_llmd_SOURCES = $(RECIPES) \
	plugins/llmd/import.c plugins/llmd/main.c plugins/llmd/reference.c plugins/llmd/serve.c \
	plugins/llmd/trial.c
endif

plugin_PROGRAMS += plugins/llmd-witness.so
plugins_llmd_witness_so_LDFLAGS = $(AS_RUNG)
plugins_llmd_witness_so_SOURCES = plugins/llmd-witness/rung.c
