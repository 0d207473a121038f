CORE += \
	core/options/keys.c core/options/keys.h core/options/mistakes.c core/options/mistakes.h \
	core/options/node.c core/options/node.h core/options/toml.cc
