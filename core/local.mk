bin_PROGRAMS = fakrun
fakrun_LDADD = $(SDK) $(TOML_LIBS) $(ARCHIVE_LIBS)
SCAFFOLD = \
	core/tools/scaffold/endpoint/Makefile.txt core/tools/scaffold/endpoint/manifest.toml.txt \
	core/tools/scaffold/endpoint/rung.c.txt \
	core/tools/scaffold/Makefile.txt core/tools/scaffold/manifest.toml.txt \
	core/tools/scaffold/rung.c.txt core/tools/scaffold/test.sh.txt
EXTRA_DIST += $(SCAFFOLD)
$(addprefix core/command/,new.o): $(SCAFFOLD)

fakrun_SOURCES = core/main.c $(CORE)
CORE =
include core/base/local.mk
include core/options/local.mk
include core/plan/local.mk
include core/process/local.mk
include core/launch/local.mk
include core/record/local.mk
include core/worker/local.mk
include core/manifest/local.mk
include core/report/local.mk
include core/archive/local.mk
include core/battery/local.mk
include core/audit/local.mk
include core/tools/local.mk
include core/command/local.mk
