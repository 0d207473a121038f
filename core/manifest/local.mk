CORE += \
	core/manifest/cluster.c core/manifest/document.c core/manifest/document.h \
	core/manifest/entries.c core/manifest/keys.c core/manifest/keys.h core/manifest/links.c \
	core/manifest/manifest.c core/manifest/manifest.h core/manifest/mistakes.c \
	core/manifest/mistakes.h core/manifest/node.c core/manifest/node.h core/manifest/order.c \
	core/manifest/scope.c core/manifest/toml.cc core/manifest/variables.c \
	core/manifest/variables.h
