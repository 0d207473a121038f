sdk_libfakrun_a_SOURCES += sdk/data/dataset.c sdk/rung/evidence.c
pkginclude_HEADERS += sdk/fakrun/dataset.h sdk/fakrun/evidence.h
