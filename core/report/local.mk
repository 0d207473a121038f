CORE += \
	core/report/authority.c core/report/caveats.c core/report/charts.c core/report/files.c \
	core/report/findings.c core/report/graph.c core/report/html.c core/report/html_rung.c \
	core/report/junit.c core/report/markdown.c core/report/markup.c core/report/measured.c \
	core/report/metric_tables.c core/report/notes.c core/report/overview.c \
	core/report/readings.c core/report/report.h
EXTRA_DIST += core/report/report.css
$(addprefix core/report/,html.o): core/report/report.css
