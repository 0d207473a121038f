CORE += \
	core/manifest/document.c core/manifest/document.h core/manifest/entries.c \
	core/manifest/flatten.c core/manifest/instances.c core/manifest/matrix.c \
	core/manifest/matrix.h core/manifest/varying.c core/manifest/launching.c core/manifest/links.c \
	core/manifest/manifest.c core/manifest/manifest.h core/manifest/order.c \
	core/manifest/requests.c core/manifest/selection.c core/manifest/variables.c
