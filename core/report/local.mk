CORE += \
	core/report/authority.c core/report/caveats.c core/report/charts.c core/report/files.c \
	core/report/graph.c core/report/html.c core/report/junit.c core/report/markdown.c \
	core/report/markup.c core/report/overview.c core/report/report.h
