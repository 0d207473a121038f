CORE += \
	core/tools/claims/claim.c core/tools/claims/claims.h core/tools/claims/document.c \
	core/tools/claims/entries.c core/tools/export.c core/tools/export.h core/tools/rows.c \
	core/tools/rows.h \
	core/tools/claims/quantity.c core/tools/diff/changes.c core/tools/diff/diff.h \
	core/tools/diff/limits.c core/tools/diff/workloads.c \
	core/tools/publish/copy.c core/tools/publish/publish.h \
	core/tools/publish/escapes.c core/tools/publish/escapes.h core/tools/publish/redaction.c \
	core/tools/publish/renaming.c core/tools/publish/scan.c core/tools/publish/search.c
