bin_PROGRAMS = fakrun
fakrun_LDADD = $(SDK) $(TOML_LIBS) $(ARCHIVE_LIBS)
SCAFFOLD = core/scaffold/Makefile.txt core/scaffold/manifest.toml.txt core/scaffold/rung.c.txt \
	core/scaffold/test.sh.txt
EXTRA_DIST += $(SCAFFOLD)
$(addprefix core/command/,new.o): $(SCAFFOLD)

fakrun_SOURCES = core/main.c $(CORE)
CORE = \
	core/bundled.c core/bundled.h core/catalog.c core/catalog.h core/console.c core/console.h \
	core/archive/archive.h core/archive/signature.c core/archive/unpack.c core/archive/write.c \
	core/audit/audit.c core/audit/audit.h core/audit/compare.c core/audit/intent.c \
	core/audit/rung.c core/battery/battery.h core/battery/carry.c core/battery/climb.c \
	core/battery/folder.c core/battery/freshness.c core/battery/lock.c core/battery/prepare.c \
	core/battery/gateways.c \
	core/battery/resume.c core/battery/services.c core/command/claims.c core/command/commands.h \
	core/command/diff.c core/command/new.c core/command/pack.c core/command/plan.c \
	core/command/plan.h core/command/plan_forms.c core/command/plugin_check.c \
	core/command/plugins.c core/command/run.c core/command/rung.c core/command/submit.c \
	core/command/summary.c core/command/verify.c core/diff/changes.c core/diff/diff.h \
	core/diff/limits.c core/ledger/claim.c core/ledger/document.c core/ledger/entries.c \
	core/ledger/index.c core/ledger/index.h core/ledger/ledger.h core/ledger/quantity.c \
	core/manifest/cluster.c core/manifest/deferred.c core/manifest/deferred.h \
	core/manifest/document.c core/manifest/document.h core/manifest/entries.c \
	core/manifest/keys.c core/manifest/keys.h core/manifest/links.c core/manifest/manifest.c \
	core/manifest/manifest.h core/manifest/mistakes.c core/manifest/mistakes.h \
	core/manifest/node.c core/manifest/node.h core/manifest/order.c core/manifest/scope.c \
	core/manifest/variables.c core/manifest/variables.h core/process/failure.c \
	core/process/failure.h core/process/interrupt.c core/process/interrupt.h \
	core/process/keeper.c core/process/log.c core/process/port.c core/process/port.h \
	core/process/process.c core/process/process.h core/process/secrets.c core/process/secrets.h \
	core/process/service.c core/process/service.h core/process/step.c core/process/step.h \
	core/publish/copy.c core/publish/flatten.c core/publish/publish.h core/publish/scan.c \
	core/publish/veil.c core/record/assess.c core/record/checksums.c core/record/gate.c \
	core/record/arm_caveats.c \
	core/record/identity.c core/record/inputs.c core/record/meetings.c core/record/record.c \
	core/record/record.h core/record/seal.c core/record/tree.c core/record/tree.h \
	core/report/authority.c core/report/caveats.c core/report/charts.c core/report/files.c \
	core/report/graph.c core/report/html.c core/report/junit.c core/report/markdown.c \
	core/report/markup.c core/report/report.h core/slurm/job.c core/slurm/nodes.c \
	core/slurm/ranks.c core/slurm/slurm.h core/worker/arms.c core/worker/children.c \
	core/worker/conclude.c core/worker/given.c core/worker/load.c core/worker/measure.c \
	core/worker/prepare.c core/worker/sealed.c core/worker/units.c core/worker/worker.c \
	core/worker/worker.h core/manifest/toml.cc
