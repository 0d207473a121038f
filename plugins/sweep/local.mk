noinst_LIBRARIES += plugins/sweep/libtraces.a
plugins_sweep_libtraces_a_SOURCES = \
	plugins/sweep/traces/agents.c plugins/sweep/traces/corpus.c plugins/sweep/traces/documents.c \
	plugins/sweep/traces/documents.h plugins/sweep/traces/formats.c \
	plugins/sweep/traces/formats.h plugins/sweep/traces/generate.c plugins/sweep/traces/ids.c \
	plugins/sweep/traces/ids.h plugins/sweep/traces/mooncake.c plugins/sweep/traces/prefixes.c \
	plugins/sweep/traces/session.c plugins/sweep/traces/session.h plugins/sweep/traces/trace.h \
	plugins/sweep/traces/weka.c plugins/sweep/traces/bailian.c plugins/sweep/traces/cells.c \
	plugins/sweep/traces/cells.h plugins/sweep/traces/requests.c plugins/sweep/traces/stream.c \
	plugins/sweep/traces/stream.h plugins/sweep/traces/table.c plugins/sweep/traces/table.h \
	plugins/sweep/traces/timetables.c \
	plugins/sweep/prompts/conversations.c plugins/sweep/prompts/prompts.c \
	plugins/sweep/prompts/prompts.h plugins/sweep/prompts/rows.c \
	plugins/sweep/text/code.c plugins/sweep/text/fit.c plugins/sweep/text/pool.c \
	plugins/sweep/text/pool.h

# What the sweep, the capacity search, the frontier and the accuracy rung share.
noinst_LIBRARIES += plugins/sweep/libpoints.a
POINTS = plugins/sweep/libpoints.a plugins/sweep/libtraces.a $(ARCHIVE_LIBS) $(CSV_LIBS) $(SDK)
plugins_sweep_libpoints_a_SOURCES = \
	plugins/sweep/options.h plugins/sweep/sweep.h \
	plugins/sweep/workload/engine.c plugins/sweep/workload/filler.c \
	plugins/sweep/workload/fixed.c plugins/sweep/workload/measure.c \
	plugins/sweep/workload/point.c plugins/sweep/workload/point.h \
	plugins/sweep/workload/queries.c plugins/sweep/workload/replay.c \
	plugins/sweep/workload/reset.c plugins/sweep/workload/timetable.c \
	plugins/sweep/workload/workload.c plugins/sweep/workload/canaries.c \
	plugins/sweep/workload/forced.c plugins/sweep/workload/inserted.c \
	plugins/sweep/workload/keys.c \
	plugins/sweep/answers/answers.h plugins/sweep/answers/chance.c \
	plugins/sweep/answers/grade.c plugins/sweep/answers/questions.c \
	plugins/sweep/diagnosis/diagnosis.c plugins/sweep/diagnosis/diagnosis.h \
	plugins/sweep/diagnosis/energy.c plugins/sweep/diagnosis/ledger.c \
	plugins/sweep/diagnosis/progress.c plugins/sweep/diagnosis/ranks.c \
	plugins/sweep/diagnosis/rows.c plugins/sweep/diagnosis/servers.c \
	plugins/sweep/diagnosis/slowest.c plugins/sweep/diagnosis/timeline.c \
	plugins/sweep/judge/presentation.c plugins/sweep/judge/presentation.h \
	plugins/sweep/judge/canaries.c plugins/sweep/judge/rows.c \
	plugins/sweep/judge/acceptance.c plugins/sweep/judge/figures.c plugins/sweep/judge/gaps.c \
	plugins/sweep/judge/guards.c plugins/sweep/judge/notes.c plugins/sweep/judge/samples.c \
	plugins/sweep/judge/samples.h plugins/sweep/judge/slo.c plugins/sweep/judge/statistics.c

plugin_PROGRAMS += plugins/sweep.so
plugins_sweep_so_LDFLAGS = $(AS_RUNG)
plugins_sweep_so_LDADD = $(POINTS)
plugins_sweep_so_SOURCES = \
	plugins/sweep/agentx.c plugins/sweep/points.c plugins/sweep/prepare.c plugins/sweep/rung.c \
	plugins/sweep/judge/judge.c \
	plugins/sweep/export/charts.c plugins/sweep/export/emit.c plugins/sweep/export/exports.c \
	plugins/sweep/export/exports.h plugins/sweep/export/inferencex.c plugins/sweep/export/llmd.c \
	plugins/sweep/export/vllm.c

plugin_PROGRAMS += plugins/capacity.so
plugins_capacity_so_LDFLAGS = $(AS_RUNG)
plugins_capacity_so_LDADD = $(POINTS)
plugins_capacity_so_SOURCES = \
	plugins/sweep/capacity/capacity.h plugins/sweep/capacity/judge.c \
	plugins/sweep/capacity/probe.c plugins/sweep/capacity/rung.c plugins/sweep/capacity/search.c

plugin_PROGRAMS += plugins/accuracy.so
plugins_accuracy_so_LDFLAGS = $(AS_RUNG)
plugins_accuracy_so_LDADD = $(POINTS)
plugins_accuracy_so_SOURCES = \
	plugins/sweep/accuracy/accuracy.h plugins/sweep/accuracy/judge.c \
	plugins/sweep/accuracy/measure.c plugins/sweep/accuracy/rung.c

plugin_PROGRAMS += plugins/frontier.so
plugins_frontier_so_LDFLAGS = $(AS_RUNG)
plugins_frontier_so_LDADD = $(POINTS)
plugins_frontier_so_SOURCES = \
	plugins/sweep/frontier/candidates.c plugins/sweep/frontier/engines.c \
	plugins/sweep/frontier/frontier.h plugins/sweep/frontier/judge.c plugins/sweep/frontier/rung.c

plugin_PROGRAMS += plugins/fakrun-traces
plugins_fakrun_traces_SOURCES = plugins/sweep/traces/generate.c plugins/sweep/traces/main.c
