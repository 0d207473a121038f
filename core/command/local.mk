CORE += \
	core/command/fetch.c core/command/submit_remote.c core/command/submit_remote.h \
	core/command/claims.c core/command/commands.h core/command/diff.c core/command/new.c \
	core/command/diff_forms.c core/command/export.c \
	core/command/pack.c core/command/plan.c core/command/plan_forms.c core/command/plugin_check.c \
	core/command/plugins.c core/command/print.c core/command/run.c core/command/rung.c core/command/rung_manifest.c core/command/submit.c \
	core/command/summary.c core/command/verify.c
