EXTRA_DIST += tests/fuzz

.PHONY: fuzz
fuzz: config.h build_id.c
	PYTHONPATH=$(srcdir)/tests $(PYTHON) -B -m fuzz --build . $(FUZZ)
