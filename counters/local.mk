noinst_LTLIBRARIES += libformula.la
libformula_la_SOURCES = counters/formula.c counters/formula.h
libformula_la_LIBADD = -lm
